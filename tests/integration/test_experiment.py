# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_ab.yml through the real ansible-playbook and modules, on simulated hosts."""

import json
import re
import shutil
from collections import Counter

import pytest

from tests.simulation.fleet import WORKLOAD, Fleet, hook_calls, hooks
from tests.support import boot_trees

ONE_ROUND = {"reboot_ok": True, "boots_per_profile": 1}


def profiles_booted(host):
    return "".join("B" if "mitigations=off" in line.split() else "A" for line in host.boots[1:-1])


def outcome(done, name):
    host = done.report["hosts"][name]
    return host["status"], host["restored"]


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    fleet = Fleet(folder, "a", "b", stack={"a": "debian_grub", "b": "systemd_boot"}, line="quiet mitigations=auto")
    before = {name: (host.line, host.files()) for name, host in fleet.items()}
    done = fleet.run("ab", reboot_ok="true", boots_per_profile="2", serial="100%", **hooks(folder)).succeeded()
    return fleet, before, done


@pytest.mark.xdist_group("experiment")
class TestAnExperiment:
    def test_two_hosts_really_run_opposite_orders(self, experiment):
        fleet, _, _ = experiment
        assert sorted(map(profiles_booted, fleet.values())) == ["ABBA", "BAAB"]

    def test_each_trial_has_a_fresh_marker_and_no_conflicting_token(self, experiment):
        fleet, _, _ = experiment
        trials = [line for host in fleet.values() for line in host.boots[:-1]]
        assert len({re.search(r"specfleet\.trial=(\w+)", line)[1] for line in trials}) == len(trials) == 10
        assert all("panic=10" in line.split() and line.count("mitigations=") == 1 for line in trials)

    def test_hosts_end_as_they_began(self, experiment):
        fleet, before, done = experiment
        assert {name: (host.line, host.files()) for name, host in fleet.items()} == before
        assert not any((host.root / "var/lib/specfleet").exists() for host in fleet.values())
        assert [outcome(done, name) for name in fleet] == [("measured", True)] * 2

    def test_a_measured_boot_costs_two_module_calls_besides_its_workloads(self, experiment):
        fleet, _, _ = experiment
        calls = Counter(boot for boot, module in fleet["a"].calls if module != "benchmark")
        assert [calls[boot] for boot in (2, 3, 4, 5)] == [2, 2, 2, 2]

    def test_the_output_says_where_each_host_is_and_ends_with_the_deltas(self, experiment):
        _, _, done = experiment
        assert re.search(r"a: boot 3 of 4, (current|unmitigated)", done.output)
        assert done.output.count("skipping:") <= 21
        assert len(re.findall(r"\+(29|30)\.\d%", done.output.partition("PLAY RECAP")[2])) >= 2

    def test_hooks_surround_the_boots(self, experiment):
        _, _, done = experiment
        assert hook_calls(done, "b") == ["drain", "health proof", *["health measured"] * 4, "health home", "undrain"]


def test_without_consent_it_prints_the_plan_and_changes_nothing(tmp_path):
    fleet = Fleet(tmp_path, "a", "rhel", "boxed", stack={"a": "debian_grub", "rhel": "el9", "boxed": "debian_grub"})
    boot_trees.write(fleet["boxed"].root, "run/ostree-booted", "")
    before = {name: host.files() for name, host in fleet.items()}
    profiles = '{off: mitigations=off, current: "", lone: mds=off}'

    done = fleet.run("ab", "-e", "mitigation_reboot_ok=false", profiles=profiles).succeeded()

    assert {name: host.files() for name, host in fleet.items()} == before
    assert not any(host.boots for host in fleet.values())
    for text in (
        *("current: the default entry (the reference)", "off: mitigations=off", "10 reboots", "an estimated"),
        *("Not tried: lone: mds=off is ineffective", "never booted", "rpm-ostree"),
        "-e mitigation_reboot_ok=true",
    ):
        assert done.says(text), done.output
    assert done.records("boxed", "facts")


def test_a_failed_host_is_restored_and_a_lost_one_stops_the_run(tmp_path):
    fleet = Fleet(tmp_path, "crashes", "deaf", "vanishes", "waits")
    before = {name: host.files() for name, host in fleet.items()}
    fleet["crashes"].inject(panics_with="mitigations=off")
    fleet["deaf"].inject(deaf_loader=True)
    fleet["vanishes"].inject(lost_at_boot=3)

    done = fleet.run("ab", **ONE_ROUND, **hooks(tmp_path)).failed()

    assert [outcome(done, name) for name in fleet] == [
        *[("failed", True)] * 2,
        ("unreachable", False),
        ("skipped", None),
    ]
    assert done.says("that kernel crashed") and done.says("ignored a harmless one-shot")
    assert done.says("State unknown") and done.says("SSH host key")
    assert "undrain" in hook_calls(done, "crashes") and "undrain" not in hook_calls(done, "vanishes")
    assert len(done.records("vanishes", "measurement")) == 1
    assert not fleet["waits"].boots

    fleet["vanishes"].inject()
    run = done.records(kind="run")[0]["run"]
    unasked = fleet.run("restore", "--limit", "vanishes", folder="unasked", resume=run).failed()
    assert unasked.says("mitigation_reboot_ok=true") and len(fleet["vanishes"].boots) == 3
    restored = fleet.run("restore", folder="restore", reboot_ok=True, **hooks(tmp_path)).succeeded()
    assert {name: host.files() for name, host in fleet.items()} == before
    assert "specfleet" not in fleet["vanishes"].line
    assert len(restored.records("vanishes", "measurement")) == 1


def without_ok_and_skipped(output):
    """At most what Ansible prints with display_ok_hosts and display_skipped_hosts off. It saves a second run."""
    tasks = re.split(r"(?=\n\n(?:TASK|PLAY) )", re.sub(r"(?m)\n(ok|skipping): \[.*", "", output))
    is_shown = re.compile(r"(?m)^(changed|included|fatal):").search
    return "".join(task if is_shown(task) else re.sub(r"^\n\nTASK .*", "", task) for task in tasks)


def test_one_round_on_six_hosts_is_told_briefly_and_stray_output_is_not_taken_for_a_reboot(tmp_path):
    fleet = Fleet(tmp_path, *(f"web{number}" for number in range(1, 7)))
    fleet["web1"].inject(stray_output_at_boot=2)

    done = fleet.run("ab", serial=3, **ONE_ROUND).succeeded()

    assert len(done.output.splitlines()) <= 248, done.output
    assert len(without_ok_and_skipped(done.output).splitlines()) < 100, done.output
    for number, (name, host) in enumerate(fleet.items(), 1):
        *boots, result = re.findall(rf"(?m)^{name}: (.*)", done.output)
        assert len(boots) == len(host.boots) == 4
        assert all(re.search(rf"\(host {number} of 6, about \d+ min left\)$", boot) for boot in boots)
        assert re.match(r"done, shop \+(29|30|31)\.\d% with unmitigated", result)
    assert done.output.index("web1: done") < done.output.index("web4: boot 1 of 2")
    assert re.search(r"cost 2\d\.\d%.*\nNext, .*mitigation_study=attribution\n$", done.output, re.DOTALL)


def test_the_display_settings_keep_six_hosts_in_turn_under_a_hundred_lines(tmp_path):
    fleet = Fleet(tmp_path, *(f"web{number}" for number in range(1, 7)))
    settings = {"ANSIBLE_DISPLAY_OK_HOSTS": "0", "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "0"}

    done = fleet.run("ab", env=settings, **ONE_ROUND).succeeded()

    assert done.says("at most 1 at a time") and len(done.output.splitlines()) < 100, done.output


def test_a_power_cut_loses_one_boot(tmp_path):
    fleet = Fleet(tmp_path, "dark")
    fleet["dark"].inject(power_cut_in=["benchmark", 3])

    done = fleet.run("ab", **ONE_ROUND).failed()
    assert outcome(done, "dark") == ("failed", True) and "...ignoring" not in done.output
    kept = done.records("dark", "measurement")

    resumed = fleet.run("ab", **ONE_ROUND).succeeded()
    assert outcome(resumed, "dark") == ("measured", True)
    assert resumed.records("dark", "measurement")[:-1] == kept and len(kept) == 1


def test_a_controller_that_lost_its_disk_resumes_by_run_id(tmp_path):
    fleet = Fleet(tmp_path, "done", "midway")
    before = {name: host.files() for name, host in fleet.items()}
    with fleet.start("ab", **ONE_ROUND) as running:
        running.wait_for_records("plan", 2)
        for verb in ("ab", "audit"):
            assert fleet.run(verb, **ONE_ROUND).failed().says("is still running in")
        running.wait_for_records("measurement", 3)
    first = running.finish()
    run, measured = first.records(kind="run")[0]["run"], {record["id"] for record in first.records(kind="measurement")}
    assert fleet.run("report", folder="salvage", inputs=first.folder).succeeded().report["comparisons"]
    shutil.rmtree(first.folder)

    intruder = fleet.run("ab", "--limit", "midway", folder="other", **ONE_ROUND).failed()
    assert intruder.says(f"Run {run}") and intruder.says("holds this host")

    fleet["midway"].inject(down=True)
    assert fleet.run("ab", folder="blind", resume=run, **ONE_ROUND).failed().says("midway")
    assert (tmp_path / "blind/STOP").exists()
    fleet["midway"].inject()

    resumed = fleet.run("ab", resume=run, **ONE_ROUND).succeeded()
    assert measured < {record["id"] for record in resumed.records(kind="measurement")}
    assert [outcome(resumed, name) for name in fleet] == [("measured", True)] * 2
    assert len(fleet["done"].boots) == 4
    assert {name: host.files() for name, host in fleet.items()} == before


def test_a_profile_that_does_nothing_gets_one_boot_and_a_failed_workload_spares_the_rest(tmp_path):
    fleet = Fleet(tmp_path, "a")
    fleet["a"].inject(ignores="pti=off")
    witness = tmp_path / "before ran"
    profiles = {
        "current": None,
        "nopti": "pti=off",
        "fast": {"parameters": "mitigations=off", "before": f"echo >>'{witness}'"},
    }
    workloads = [{"command": "echo broken pipe; exit 3"}, WORKLOAD]

    done = fleet.run("ab", reboot_ok=True, boots_per_profile=2, profiles=profiles, workloads=workloads).succeeded()

    assert Counter(boot["profile"] for boot in done.records(kind="boot")) == {"current": 2, "fast": 2, "nopti": 1}
    assert {row["profile"] for row in done.report["comparisons"]} == {"fast"}
    tried, *measured = done.records(kind="measurement")
    assert "broken pipe" in tried["output"] and [record["workload"] for record in measured] == ["shop"] * 4
    assert witness.read_text() == "\n\n"


def test_other_peoples_work_is_never_exposed(tmp_path):
    fleet = Fleet(tmp_path, "busy", "waived", variables={"waived": {"mitigation_waive": "virtual_machines"}})
    for host in fleet.values():
        boot_trees.write(host.root, "proc/4711/comm", "qemu-system-x86\n")

    done = fleet.run("ab", reboot_ok=True, self_test=True, **hooks(tmp_path)).succeeded()

    assert outcome(done, "busy") == ("skipped", None) and done.says("runs virtual machines")
    assert not fleet["busy"].boots and hook_calls(done, "busy") == ["drain", "undrain"] * 2
    assert outcome(done, "waived") == ("audited", True) and len(fleet["waived"].boots) == 2
    assert f"ansible-playbook -i {fleet.inventory} " in (done.folder / "plan.md").read_text()


def test_a_host_that_is_unhealthy_at_home_stays_out_of_service_and_stops_the_run(tmp_path):
    fleet = Fleet(tmp_path, "sick", "waits")
    failing = {"health": "mitigation_boot.purpose == 'home'"}

    done = fleet.run("ab", reboot_ok=True, self_test=True, **hooks(tmp_path, failing)).failed()

    assert done.says("health says no") and "undrain" not in hook_calls(done, "sick")
    assert not fleet["waits"].boots


def test_the_callback_writes_the_report_when_the_playbook_ends_early(tmp_path):
    fleet = Fleet(tmp_path, "a", "twin")
    fleet["twin"].root.joinpath("proc/sys/kernel/random/boot_id").write_text(
        boot_trees.read(fleet["a"].root, "proc/sys/kernel/random/boot_id")
    )

    done = fleet.run("ab", **ONE_ROUND).failed()

    assert [host["status"] for host in done.report["hosts"].values()] == ["skipped", "skipped"]
    assert done.says("The report is") and not fleet["a"].boots


def test_sampling_and_a_deadline_leave_hosts_alone(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", "c")

    done = fleet.run("ab", sample=2, deadline="2020-01-01 05:30", **ONE_ROUND).succeeded()

    assert sorted(host["status"] for host in done.report["hosts"].values()) == ["audited", "skipped", "skipped"]
    assert done.says("deadline passed") and not any(host.boots for host in fleet.values())


def test_a_host_that_another_run_took_over_is_not_returned_to_service(tmp_path):
    fleet = Fleet(tmp_path, "a")
    lock = fleet["a"].root / "var/lib/specfleet/lock.json"
    variables = hooks(tmp_path)
    steal = {"ansible.builtin.command": {"argv": ["sed", "-i", 's/"attempt": "/&other/', str(lock)]}}
    variables["health_tasks"].write_text(json.dumps([steal | {"when": "mitigation_boot.purpose == 'home'"}]))

    done = fleet.run("ab", reboot_ok=True, self_test=True, **variables).failed()

    assert done.says("took this host over") and hook_calls(done, "a") == ["drain"]


def test_what_another_host_measured_counts_only_if_the_target_stayed_in_its_trial(tmp_path):
    fleet = Fleet(tmp_path, "web", "loadgen")
    boot_id = fleet["web"].root / "proc/sys/kernel/random/boot_id"
    crash = (
        f"grep -q mitigations=off {fleet['web'].root}/proc/cmdline && cat /proc/sys/kernel/random/uuid >{boot_id}; :"
    )

    done = fleet.run("ab", hosts="web", workloads=[{"command": crash, "run_on": "loadgen"}], **ONE_ROUND).failed()

    assert done.says("restarted although") and outcome(done, "web") == ("failed", True)
    measured = {record["boot_id"] for record in done.records(kind="measurement")}
    assert [boot["profile"] for boot in done.records(kind="boot") if boot["boot_id"] in measured] == ["current"]


def test_the_policy_judges_what_a_profile_removes(tmp_path):
    fleet = Fleet(tmp_path, "a", line="quiet retbleed=stuff")
    policy = {"rules": [{"name": "stuffing", "parameters": "retbleed=stuff"}]}
    profiles = {"current": "", "loud": {"remove": "quiet"}, "plain": {"remove": "retbleed"}}

    done = fleet.run("ab", policy=policy, profiles=profiles).succeeded()

    plan = done.records(kind="plan")[-1]
    assert "quiet" not in plan["profiles"]["loud"]["line"].split()
    assert "Removing retbleed would break that" in plan["skipped_profiles"]["plain"]


def test_ansible_starts_a_trial_by_kexec_and_goes_home_by_its_own_reboot(tmp_path):
    fleet = Fleet(tmp_path, "a")
    done = fleet.run("ab", self_test=True, boot_method="kexec", reboot_ok=True).succeeded()
    assert (len(fleet["a"].boots), fleet["a"].loader_passes) == (2, 1)
    assert "a trial by kexec works here" in done.report["hosts"]["a"]["reason"]
