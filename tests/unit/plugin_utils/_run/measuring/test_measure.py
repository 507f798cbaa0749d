# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_measure.yml on simulated hosts: no reboot, no surprise load, and the cost of an update."""

import json
import math
import os
import random
import re
from unittest import mock

import jsonschema
import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run import survey
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.context import NoAnswer

from tests.simulation.faults import FaultyFleet
from tests.simulation.fleet import WORKLOAD, hooks
from tests.simulation.in_process import Killed, QuickFleet
from tests.support import boot_trees, kernel_trees
from tests.support.playbooks import ROOT

GDS = f"{kernel_trees.STATUS}/gather_data_sampling"
BOOT_ID = "proc/sys/kernel/random/boot_id"


def microcode(revision, state):
    cpuinfo = kernel_trees.x86_cpuinfo("GenuineIntel", 6, 85, 4, microcode=(revision,))
    return {"/proc/cpuinfo": cpuinfo, GDS: state}


class Shops(QuickFleet):
    """Each host has a speed of its own, which varies by 0.5% between measurements. The new microcode costs 5%."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.noise, self.drift = random.Random(1), 1.0
        self.speeds = {name: self.noise.uniform(4500, 5500) for name in self}
        for host in self.values():
            host.give(microcode(0xF0, "Vulnerable: No microcode"))

    def update(self, names):
        for name in names:
            self[name].give(microcode(0xF8, "Mitigation: Microcode"))

    def measure(self, name, options, runs):
        cost = 0.95 if "Mitigation" in self.tree(name).value(GDS) else 1
        speed = self.speeds[name] * cost * self.drift * math.exp(self.noise.gauss(0, 0.005))
        metrics = [
            {"name": "rate", "unit": "req/s", "better": "higher", "primary": True, "values": [speed] * runs},
            {"name": "p99", "unit": "ms", "better": "lower", "primary": False, "values": [20000 / speed] * runs},
        ]
        return {"metrics": metrics, "tool": "", "category": "application", "tool_version": "", "notes": []}


def before_and_after(fleet, updated, drift=1.0, **variables):
    before = fleet.run("measure", folder="before", load_ok=True).succeeded()
    fleet.update(updated)
    fleet.drift = drift
    return fleet.run("measure", folder="after", load_ok=True, baseline=before.folder, **variables).succeeded()


def benchmarks(host):
    return [module for __, module in host.calls].count("benchmark")


def test_a_planted_microcode_cost_is_recovered_with_no_reboot(tmp_path):
    fleet = Shops(tmp_path, *"abcdefg")
    files = fleet["a"].files()

    done = before_and_after(fleet, "abcd", drift=1.03)

    changed, unchanged = done.report["baseline"]["updates"]
    rate, (low, high) = changed["effects"][0], changed["effects"][0]["interval_percent"]
    assert (changed["hosts"], unchanged["hosts"], unchanged["changes"]) == (list("abcd"), list("efg"), [])
    assert -7 < low < -5 < high < -3 and (rate["verdict"], rate["control_hosts"]) == ("slower", 3)
    assert rate["drift_percent"] == pytest.approx(3, abs=1)
    assert not any(host.boots for host in fleet.values()) and fleet["a"].files() == files
    jsonschema.validate(done.report, json.loads((ROOT / "schemas/report.schema.json").read_text()))

    summary = " ".join(done.output[done.output.index("Before and after") :].split())
    answer = (
        r"Before and after\. 7 hosts: 7 measured\. Changed on 4 hosts: microcode 0xf0 to 0xf8; gather_data_sampling "
        r"'Vulnerable: No microcode' to 'Mitigation: Microcode'\. "
        r"shop: [\d,]+ to [\d,]+ req/s, p99 [\d.]+ to [\d.]+ ms\. "
        r"That is -[45]\.\d% \(95% interval .*?\), slower\. The performance of 3 unchanged hosts moved by \+[23]"
    )
    assert re.match(answer, summary), summary
    metrics = (done.folder / "metrics.prom").read_text()
    assert re.search(r'update_change_ratio\{.*metric="rate".*bound="estimate"\} -0\.0[45]', metrics)
    assert 'subject="microcode",before="0xf0",after="0xf8"} 4' in metrics and 'when="before"' in metrics
    assert all("0xf8" in (done.folder / name).read_text() for name in ("report.md", "report.html"))


def test_with_no_control_it_says_that_drift_cannot_be_told_from_the_update(tmp_path):
    done = before_and_after(Shops(tmp_path, *"abc"), "abc")

    ((rate, __),) = (update["effects"] for update in done.report["baseline"]["updates"])
    assert done.says("drift cannot be told from the update") and rate["interval_percent"]


def test_repetitions_and_runs_of_one_boot_are_no_replicates(tmp_path):
    fleet = Shops(tmp_path, "a")
    first, second = (fleet.run("measure", folder=name, load_ok=True, runs_per_boot=30) for name in ("one", "two"))
    merged = fleet.run("report", folder="merged", inputs=[first.folder, second.folder]).succeeded()
    fleet.update("a")

    done = fleet.run("measure", load_ok=True, runs_per_boot=30, baseline=merged.folder).succeeded()

    rate = done.report["baseline"]["updates"][0]["effects"][0]
    assert (rate["verdict"], rate["interval_percent"]) == ("unreplicated", None)
    assert rate["change_percent"] == pytest.approx(-5, abs=1.5) and done.says("too few hosts for an interval")


def test_other_settings_are_not_compared(tmp_path):
    done = before_and_after(Shops(tmp_path, "a"), "a", run_seconds=9)

    assert not done.report["baseline"]["updates"] and done.says(
        "not compared. The runs differ in mitigation_run_seconds"
    )


def test_a_second_measurement_in_one_folder_can_take_the_first_as_its_baseline(tmp_path):
    fleet = Shops(tmp_path, "a")
    first = fleet.run("measure", load_ok=True).succeeded()
    fleet.update("a")

    done = fleet.run("measure", load_ok=True, baseline=first.folder).succeeded()

    assert len(done.records(kind="measurement")) == 1 and done.says("microcode 0xf0 to 0xf8")


def test_it_takes_one_period_and_honours_the_run_and_settle_variables(tmp_path):
    fleet = Shops(tmp_path, "a")

    done = fleet.run("measure", load_ok=True, runs_per_boot=7, settle_seconds=45, **hooks(tmp_path)).succeeded()

    assert fleet.waited == 45 and benchmarks(fleet["a"]) == 1
    assert len((done.folder / "samples.csv").read_text().splitlines()) == 1 + 2 * 7
    assert fleet.run("report", folder="imported", inputs=done.folder / "samples.csv").succeeded().report["cohorts"]
    assert fleet.hook_calls["a"] == ["drain", "health measured", "health home", "undrain"]
    assert done.says("The hosts as they are") and re.search(r"a +shop +[\d,]+ req/s", done.output)


@pytest.mark.parametrize("variables", [{}, {"reboot_ok": True}, {"load_ok": True, "check": True}])
def test_other_hosts_get_only_a_plan_without_consent(tmp_path, variables):
    fleet = Shops(tmp_path, "a")

    done = fleet.run("measure", **variables, **hooks(tmp_path)).succeeded()

    assert not benchmarks(fleet["a"]) and not fleet.hook_calls["a"]
    assert done.says("mitigation_load_ok=true") and done.says("no reboot")


@pytest.mark.parametrize(
    ("change", "is_measured"),
    [(None, True), ("container", False), ("awx", False), ("load generator", False)],
)
def test_only_the_controllers_own_machine_needs_no_consent(tmp_path, change, is_measured):
    fleet = Shops(tmp_path, "own", "other")
    fleet["other"].reboot()
    workloads = [{"name": "redis", "server": "192.0.2.1:6379"} if change == "load generator" else WORKLOAD]
    execute = fleet.execute

    def on_a_node(name, module, arguments):
        answer = execute(name, module, arguments)
        if module == "survey_info" and change == "container":
            answer["runs"]["node"] = f"below-{os.uname().nodename}"
        return answer

    fleet.execute = on_a_node
    with (
        mock.patch.object(survey, "_CONTROLLER_BOOT_ID", fleet["own"].root / BOOT_ID),
        mock.patch(f"{survey.__package__}.bridge.awx.is_job", return_value=change == "awx"),
    ):
        fleet.run("measure", limit=["own"] if change == "load generator" else None, workloads=workloads).succeeded()

    assert (benchmarks(fleet["own"]), benchmarks(fleet["other"])) == (is_measured, 0)


def without_root(fleet):
    execute = fleet.execute

    def as_a_user(name, module, arguments):
        if arguments.get("needs_root") or arguments.get("lease", {}).get("reach") == "state":
            raise NoAnswer("This needs root, and becoming root failed.")
        answer = execute(name, module, arguments)
        return answer | {"runs": answer["runs"] | {"is_root": False}} if module == "survey_info" else answer

    fleet.execute = as_a_user
    return fleet


def test_a_user_without_root_can_measure_but_not_drain(tmp_path):
    fleet = without_root(Shops(tmp_path, "a"))

    assert fleet.run("measure", load_ok=True).succeeded().says("Without root it cannot be locked")
    assert benchmarks(fleet["a"]) == 1 and not (fleet["a"].root / "var/lib/specfleet").exists()
    assert fleet.run("measure", folder="drained", load_ok=True, **hooks(tmp_path)).failed().says("needs root")
    assert benchmarks(fleet["a"]) == 1 and not fleet.hook_calls["a"]


def kill_a_measurement(fleet):
    with mock.patch.object(fleet, "measure", side_effect=Killed):
        assert fleet.run("measure", load_ok=True, **hooks(fleet.folder)).status == -9
    assert fleet.out_of_service == {"a"}


@pytest.mark.parametrize("has_root", [True, False])
def test_it_keeps_to_the_lock_and_holds_it(tmp_path, has_root):
    fleet = FaultyFleet(tmp_path, "a")
    kill_a_measurement(fleet)
    calls, execute = benchmarks(fleet["a"]), fleet.execute

    assert fleet.run("ab", folder="ab", reboot_ok=True).failed().says("holds this host")
    done = (fleet if has_root else without_root(fleet)).run("measure", folder="second", load_ok=True)
    assert done.failed().says("holds this host") and benchmarks(fleet["a"]) == calls

    fleet.execute = execute
    fleet.wait(86400)
    fleet.run("restore", folder="restore", **hooks(tmp_path)).succeeded()
    assert not fleet.out_of_service and not fleet["a"].boots


def test_neither_it_nor_its_restore_needs_a_boot_loader(tmp_path):
    fleet = FaultyFleet(tmp_path, "a", stack=lambda root, line: boot_trees.write(root, "proc/cmdline", line))
    boot_trees.write(fleet["a"].root, BOOT_ID, "1b4e28ba-2fa1-11d2-883f-0016d3cca427")
    kill_a_measurement(fleet)
    fleet.wait(86400)

    fleet.run("restore", folder="restore", **hooks(tmp_path)).succeeded()

    assert not fleet.out_of_service
    assert fleet.run("measure", folder="again", load_ok=True).succeeded().report["measurement"]


def test_it_keeps_to_serial_and_the_failure_domains(tmp_path):
    variables = {name: {"mitigation_failure_domains": "db" if name in "ab" else name} for name in "abcd"}
    fleet, together = FaultyFleet(tmp_path, *"abcd", variables=variables), set()
    fleet.failing_hooks = {"health": lambda *_: together.add(frozenset(fleet.out_of_service))}

    fleet.run("measure", load_ok=True, serial=2, **hooks(tmp_path)).succeeded()

    assert [len(hosts) for hosts in together] == [2, 2] and frozenset("ab") not in together


def test_a_host_that_is_unwell_after_the_load_stays_out_of_service(tmp_path):
    fleet = Shops(tmp_path, "a", "b")
    fleet.failing_hooks = {"health": lambda _, boot: boot["purpose"] == "home"}

    done = fleet.run("measure", load_ok=True, **hooks(tmp_path)).failed()

    assert done.report["hosts"]["a"]["left"] == ["drained"] and not fleet.hook_calls["b"] and not fleet["a"].boots
