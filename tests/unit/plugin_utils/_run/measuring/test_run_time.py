# SPDX-License-Identifier: GPL-3.0-or-later
"""Studies that switch within one boot, on simulated hosts. The fault sweep has more of SMT."""

import re
import subprocess

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import run_time
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial.running import in_trial
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from

from tests.simulation import kernel
from tests.simulation.fleet import WORKLOAD, hooks
from tests.simulation.in_process import Killed, QuickFleet
from tests.support.kernel_trees import CPUS, STATUS

SMT = {"study": "smt_run_time", "reboot_ok": True}
KVM = {"reboot_ok": True, "waive": "virtual_machines", "boots_per_profile": 2}


class Switched(QuickFleet):
    """A workload is a tenth slower while a switch is not as it was found. `during` runs in each measurement."""

    def __init__(self, folder, files):
        super().__init__(folder, "a")
        self.host, self.measured, self.during, self.protections = self["a"], 0, lambda: None, []
        self.host.give(files)

    def execute(self, name, module, arguments):
        if module == "benchmark":
            self.protections.append(arguments.get("protections"))
        return super().execute(name, module, arguments)

    def measure(self, name, options, runs):
        self.measured += 1
        result = self.during() or super().measure(name, options, runs)
        is_slowed = self.host.is_switched or "on" in (self.protections[-1] or {}).values()
        for metric in result.get("metrics", ()):
            metric["values"] = [(90 if is_slowed else 100) + self.measured % 3 / 10] * runs
        return result


def cost(done):
    (row,) = done.report["comparisons"][:1]
    return row["verdict"], round(row["change_percent"])


@pytest.mark.parametrize("study", ["store_bypass", "indirect_branch"])
def test_a_process_study_takes_balanced_periods_and_is_labelled(tmp_path, study):
    fleet = Switched(tmp_path, kernel.WITH_PRCTL | {f"{STATUS}/spectre_v2": "Mitigation: IBRS; IBPB: conditional"})
    files = fleet.host.files()
    assert fleet.run("ab", study=study, reboot_ok=True).succeeded().says("mitigation_load_ok=true")
    assert not fleet.measured

    done = fleet.run("ab", study=study, load_ok=True, settle_seconds=20).succeeded()

    assert [one[study] for one in fleet.protections] == ["off", "on", "on", "off", "on", "off", "off", "on"]
    assert cost(done) == ("slower", -10) and not fleet.host.boots and fleet.host.files() == files
    assert done.report["cohorts"][0]["contrasts"][0]["relation"] == "more_protected" and fleet.waited == 20
    for name in ("report.md", "report.html", "junit.xml"):
        assert "Run-time study" in (done.folder / name).read_text()
    assert done.says("Run-time study") and 'method="process_switch"' in (done.folder / "metrics.prom").read_text()


@pytest.mark.parametrize(
    ("study", "files", "said"),
    [
        ("store_bypass", {"/proc/self/status": "Speculation_Store_Bypass:\tglobally mitigated"}, "globally mitigated"),
        ("store_bypass", {"/proc/self/status": "Speculation_Store_Bypass:\tthread force mitigated"}, "force"),
        ("indirect_branch", {"/proc/self/status": "SpeculationIndirectBranch:\talways disabled"}, "always disabled"),
        ("indirect_branch", {"/proc/self/status": "Name:\tpython"}, "has no SpeculationIndirectBranch"),
        (
            "indirect_branch",
            kernel.WITH_PRCTL | {f"{STATUS}/spectre_v2": "Mitigation: IBRS; IBPB: always-on; STIBP: disabled"},
            "neither IBPB nor STIBP is conditional",
        ),
        ("smt_run_time", kernel.WITH_SMT | {"/sys/fs/cgroup/cpuset/docker/tasks": "1"}, "never get their CPUs back"),
        ("l1d_flush", kernel.WITH_GUESTS | {f"{STATUS}/l1tf": "Not affected"}, "would do nothing"),
        ("l1d_flush", kernel.WITH_GUESTS | {"/proc/4711/comm": "bash"}, "No virtual machine runs here"),
        ("nx_huge_pages", kernel.WITH_GUESTS | {kernel.HUGE_PAGES: "never"}, "would do nothing"),
    ],
)
def test_a_switch_that_would_do_nothing_is_refused_at_planning(tmp_path, study, files, said):
    fleet = Switched(tmp_path, files)

    done = fleet.run("ab", study=study, load_ok=True, **KVM).failed()

    assert done.says(said) and not done.records(kind="claimed")


def test_a_process_switch_that_turns_out_to_do_nothing_is_never_called_free(tmp_path):
    fleet = Switched(tmp_path, kernel.WITH_PRCTL)
    refusal = {"error": "store_bypass is not switched on.", "output": "", "not_switched": True}
    fleet.during = lambda: fleet.protections[-1] == {"store_bypass": "on"} and refusal

    done = fleet.run("ab", study="store_bypass", load_ok=True).failed()

    assert done.says("is not switched on") and not done.report["comparisons"] and fleet.measured == 2


def test_a_host_switch_that_turns_out_to_do_nothing_is_never_called_free(tmp_path, monkeypatch):
    fleet = Switched(tmp_path, kernel.WITH_GUESTS)
    monkeypatch.setattr(kernel.Kernel, "set_value", lambda *_: None)

    done = fleet.run("ab", study="nx_huge_pages", **KVM).failed()

    assert done.says("nx_huge_pages is not off") and not done.report["comparisons"]


def test_smt_needs_the_consent_to_reboot_and_a_return_timer(tmp_path):
    fleet = Switched(tmp_path, kernel.WITH_SMT)
    assert fleet.run("ab", study="smt_run_time", load_ok=True).succeeded().says("mitigation_reboot_ok=true")

    (fleet.host.root / "run/systemd/system").rmdir()

    assert fleet.run("ab", **SMT).failed().says("no return timer") and not fleet.measured


@pytest.mark.parametrize(
    ("study", "files", "opened"),
    [
        ("smt_run_time", kernel.WITH_SMT, []),
        ("smt_run_time", kernel.WITH_SMT | {f"{CPUS}/cpu3/online": "0", f"{CPUS}/online": "0,1,2"}, []),
        ("l1d_flush", kernel.WITH_GUESTS, ["l1tf"]),
        ("nx_huge_pages", kernel.WITH_GUESTS, ["itlb_multihit"]),
    ],
    ids=["smt", "smt with a thread offline", "l1d_flush", "nx_huge_pages"],
)
def test_a_host_study_leaves_the_host_as_it_found_it(tmp_path, study, files, opened):
    fleet = Switched(tmp_path, files)
    before = fleet.host.files()

    done = fleet.run("ab", study=study, **KVM, **hooks(tmp_path)).succeeded()

    (cohort,) = done.report["cohorts"]
    assert round(done.report["comparisons"][-1]["change_percent"]) == -10 and cohort["method"] == "host_switch"
    assert [one["name"] for one in cohort["contrasts"][-1]["opens"]] == opened and not cohort["confounders"]
    assert not (fleet.host.boots or fleet.host.is_switched) and fleet.host.files() == before
    assert not list(fleet.host.root.glob("run/**/specfleet*")) and done.report["hosts"]["a"]["restored"]
    assert fleet.hook_calls["a"][-2:] == ["health home", "undrain"]


@pytest.mark.parametrize("policy", ["kernel-defaults", {"rules": [{"name": "guests", "require": "l1tf"}]}])
def test_the_policy_and_the_guests_stand_in_the_way_as_they_would_of_a_boot(tmp_path, policy):
    fleet = Switched(tmp_path, kernel.WITH_GUESTS)
    assert fleet.run("ab", study="l1d_flush", reboot_ok=True).failed().says("runs virtual machines")

    done = fleet.run("ab", study="l1d_flush", policy=policy, **KVM).succeeded()

    assert {boot["profile"] for boot in done.records(kind="boot")} == {"conditional", "always"}


def kill_while_switched(fleet, **variables):
    def kill():
        if fleet.host.is_switched:
            raise Killed

    fleet.during = kill
    done = fleet.run("ab", **SMT, **variables)
    assert done.status == -9 and in_trial(fleet.tree("a"))
    fleet.during = lambda: None
    return done.records(kind="run")[0]["run"]


def test_a_switched_host_is_in_a_trial_until_restore_undoes_it(tmp_path):
    fleet = Switched(tmp_path, kernel.WITH_SMT)
    run = kill_while_switched(fleet)
    assert fleet.run("report", folder="rebuilt", inputs=tmp_path / "run").report["hosts"]["a"]["restored"] is False
    fleet.wait(86400)
    assert fleet.run("measure", folder="measure", load_ok=True).failed().says("mitigation_restore.yml")

    fleet.run("restore", folder="restore", resume=run).succeeded()

    assert not (fleet.host.is_switched or fleet.host.boots or list(fleet.host.root.glob("run/**/specfleet*")))


def test_a_resumed_study_joins_no_periods_of_two_attempts(tmp_path):
    fleet = Switched(tmp_path, kernel.WITH_SMT)
    kill_while_switched(fleet)
    earlier = fleet.measured

    done = fleet.run("ab", **SMT).succeeded()

    assert fleet.measured - earlier == 8 and done.report["comparisons"][0]["boots"] == [4, 4]


def test_figures_do_not_count_once_something_else_has_switched_back(tmp_path):
    fleet = Switched(tmp_path, kernel.WITH_SMT)
    fleet.during = lambda: run_time.undo(fleet.tree("a")) if fleet.host.is_switched else None

    done = fleet.run("ab", **SMT).failed()

    assert done.says("Something else has changed a switch") and not done.report["comparisons"]


def test_a_switch_that_will_not_go_back_ends_in_a_reboot(tmp_path, monkeypatch):
    fleet = Switched(tmp_path, kernel.WITH_SMT)
    fleet.during = lambda: (
        monkeypatch.setattr(kernel.Kernel, "set_value", lambda *_: None) if fleet.measured == 2 else None
    )

    done = fleet.run("ab", **SMT, **hooks(tmp_path)).failed()

    assert done.says("could not be put back") and done.report["hosts"]["a"]["restored"]
    assert len(fleet.host.boots) == 1 and not fleet.host.is_switched and fleet.hook_calls["a"][-1] == "undrain"


@pytest.mark.parametrize("is_stuck", [False, True])
def test_the_return_timers_script_undoes_the_switch_or_fails(tmp_path, is_stuck):
    fleet = Switched(tmp_path, kernel.WITH_GUESTS | {f"{CPUS}/online": "0"})
    tree = fleet.tree("a")
    assert run_time.throw(tree, {"l1d_flush": "never"}, 60) is None
    script = re.sub(r"/(sys|run)/", rf"{tree.root}/\1/", tree.read("/run/specfleet-undo.sh"))
    tree.write(f"{CPUS}/online", "" if is_stuck else "0")

    assert subprocess.run(["sh", "-c", script], check=False).returncode == is_stuck

    assert tree.value(kernel.FLUSH) == "cond" and in_trial(tree) == is_stuck


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"study": "store_bypass", "workloads": [{"name": "redis", "server": "localhost:6379"}]}, "cannot have run_on"),
        ({"study": "store_bypass", "workloads": [WORKLOAD | {"run_on": "guest"}]}, "cannot have run_on"),
        ({"study": "l1d_flush"}, "measures guests of the host"),
        ({"study": "nx_huge_pages", "workloads": "syscall"}, "would run on their host"),
        ({"profiles": {"a": {"run_time": {"smt": "on"}}, "b": "nosmt"}}, "every profile must set the same switches"),
        ({"profiles": {"a": {"run_time": {"smt": "of"}}, "b": ""}}, "Did you mean 'off'"),
        ({"profiles": {name: {"run_time": {"smt": True, "store_bypass": False}} for name in "ab"}}, "two studies"),
    ],
)
def test_a_study_that_could_only_mislead_is_bad_input(tmp_path, variables, said):
    if "profiles" in variables:
        (tmp_path / "study.yml").write_text(yaml.safe_dump(variables | {"workloads": ["syscall"]}))
        variables = {"study": str(tmp_path / "study.yml")}

    with pytest.raises(MitigationError, match=said):
        settings_from(variables, "ab", ["guest"])
