# SPDX-License-Identifier: GPL-3.0-or-later
"""Three reboots for a canary, two for its like, and one where the trial is kept running."""

import json

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot.persist import refuse_during_trial
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Completed, Host

from tests.simulation.fleet import hooks
from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees, kexec_trees
from tests.support.kernel_trees import write_tree

POLICY = {"rules": [{"name": "isolation", "parameters": ["pti=on"]}]}
ENFORCE = {"policy": POLICY, "reboot_ok": True}
KEEP = ENFORCE | {"keep_trial": True}
DOG = "sys/class/watchdog/watchdog0"


def reboots(fleet):
    return sorted(len(host.boots) for host in fleet.values())


def follower(fleet):
    return min(fleet, key=lambda name: len(fleet[name].boots))


class Metal(QuickFleet):
    """Its kernels have the panic settings, and its systemd is as version 252 is about the watchdog."""

    def __init__(self, *arguments, nowayout=0, **keywords):
        super().__init__(*arguments, **keywords)
        self.units, self.stuck = lambda host: "", None
        for name, host in self.items():
            write_tree(host.root, {f"{DOG}/nowayout": f"{nowayout}\n", "dev/watchdog0": ""})
            write_tree(host.root, {"run/dbus/system_bus_socket": ""})
            self._start(name)

    def reboot(self, name, by_kexec=False):
        super().reboot(name, by_kexec)
        self._start(name)

    def _start(self, name):
        host = self[name]
        has_unit = (
            "specfleet-watchdog.service" in host.line
            and "etc/systemd/system/specfleet-watchdog.service" in host.files()
        )
        state = "active" if has_unit or "watchdog_sec" in host.line else "inactive"
        panic, oops = 10 if "panic=10" in host.line else 0, int("oops=panic" in host.line)
        write_tree(host.root, {"proc/sys/kernel/panic": f"{panic}\n", "proc/sys/kernel/panic_on_oops": f"{oops}\n"})
        write_tree(host.root, {f"{DOG}/state": f"{state}\n"})

    def settings(self, name):
        files = ("proc/sys/kernel/panic", "proc/sys/kernel/panic_on_oops", f"{DOG}/state")
        return [boot_trees.read(self[name].root, file).strip() for file in files]

    def tree(self, name):
        fleet, host = self, self[name]

        class WithSystemd(Host):
            def which(self, *names):
                return names[0] if names in (("systemctl",), ("busctl",)) else None

            def run(self, argv, **_):
                if argv[0] == "busctl" and "watchdog_sec" not in host.line and fleet.stuck != "watchdog":
                    boot_trees.write(host.root, f"{DOG}/state", "inactive\n")
                timers = "active\n" if fleet.stuck == "timer" else "inactive\n"
                return Completed(0, {"is-active": timers, "list-units": fleet.units(host) or ""}.get(argv[1], ""), "")

        return WithSystemd(str(host.root))


def test_each_stack_and_kernel_has_a_canary_and_only_that_takes_three(tmp_path):
    fleet = QuickFleet(tmp_path, *"abcd", stack=dict.fromkeys("abc", "debian_grub") | {"d": "systemd_boot"})
    boot_trees.install_kernel(fleet["c"].root, "6.13.1-amd64")
    fleet["c"].reboot()

    done = fleet.run("enforce", cohort_by="architecture", **ENFORCE).succeeded()

    assert sorted(len(done.records(name, "arrived")) for name in "ab") == [2, 3]
    assert [len(done.records(name, "arrived")) for name in "cd"] == [3, 3]
    assert done.says("2 reboots (3 on a canary)")


def test_a_unit_that_any_reboot_upset_on_the_canary_is_not_held_against_its_like(tmp_path):
    fleet = Metal(tmp_path, "a", "b")
    fleet.units = lambda host: host.boots and "db.service loaded failed failed The database"

    fleet.run("enforce", **ENFORCE).succeeded()

    assert reboots(fleet) == [2, 3]


@pytest.mark.parametrize(("story", "expected"), [("ran", 2), ("never ran", 3), ("edited since", 3), ("unknown", 3)])
def test_a_rollback_to_a_line_that_has_run_needs_no_harmless_trial(tmp_path, story, expected):
    fleet = QuickFleet(tmp_path, "a", stack="systemd_boot")
    host = fleet["a"]

    def edit_by_hand():
        for file in (*host.root.glob("etc/kernel/cmdline"), *host.root.glob("boot/**/loader/entries/*.conf")):
            file.write_text(file.read_text().replace("quiet", "quiet audit=1"))

    if story == "never ran":
        edit_by_hand()
    fleet.run("enforce", **ENFORCE).succeeded()
    if story == "edited since":
        edit_by_hand()
    if story == "unknown":
        memory = host.root / "var/lib/specfleet/enforcement.json"
        stored = json.loads(memory.read_text())
        del stored["last"]["has_run"]
        memory.write_text(json.dumps(stored))

    fleet.run("rollback", reboot_ok=True).succeeded()

    assert len(host.boots) == 3 + expected and "pti=on" not in host.line


@pytest.mark.parametrize("stack", ["debian_grub", "el9", "systemd_boot"])
def test_a_kept_trial_is_no_trial_any_more(tmp_path, stack):
    fleet = Metal(tmp_path, "a", "b", stack=stack)
    before = fleet.settings("a")

    done = fleet.run("enforce", **KEEP, **hooks(tmp_path)).succeeded()

    name = follower(fleet)
    host, canary = fleet[name], fleet["b" if name == "a" else "a"]
    assert reboots(fleet) == [1, 3] and done.says("1 reboot (3 on a canary)")
    assert [name] == [change["host"] for change in done.records(kind="change") if "its trial" in change["reason"]]
    assert done.says(f"{name}: done, the change is applied. It goes on running its trial")
    assert done.output.count("It goes on running its trial") == 1 and not done.says("back on its default entry")
    assert fleet.hook_calls[name] == ["drain", "health candidate", "health adopt", "undrain"]
    assert "panic=10" in host.line and "specfleet-watchdog" in host.line and fleet.settings(name) == before
    assert not [path for path in host.files() if path.startswith(("etc/systemd", "etc/profile.d"))]
    assert not list(host.root.glob("run/systemd/system/*"))
    assert not done.report["hosts"][name]["left"] and done.records(name, "change")[-1]["result"] == "applied"

    audit = fleet.run("audit", "audit", policy=POLICY).succeeded()
    assert not audit.says("in a trial") and audit.records(name, "policy")[-1]["status"] == "compliant"
    refuse_during_trial(fleet.tree(name))
    for verb, variables in (("enforce", KEEP), ("restore", {"reboot_ok": True})):
        assert not fleet.run(verb, "again", **variables).succeeded().records(name, "claimed")

    assert "pti=on" in boot_trees.read(host.root, "etc/kernel/cmdline")
    for one in (host, canary):
        boot_trees.install_kernel(one.root, "6.13.1-amd64")
        one.reboot()
    assert host.line == canary.line and "pti=on" in host.line and "specfleet" not in host.line
    fleet.run("enforce", "after", **KEEP).succeeded()
    assert host.files() == canary.files()


def test_a_kept_trial_can_be_measured_and_rolled_back(tmp_path):
    fleet = Metal(tmp_path, "a", "b", "c")
    line, before = fleet["a"].line, fleet.settings("a")
    fleet.run("enforce", **KEEP).succeeded()
    name = follower(fleet)

    fleet.run("ab", "ab", limit=[name], reboot_ok=True, boots_per_profile=1).succeeded()
    assert fleet[name].line == f"{line} pti=on"
    done = fleet.run("rollback", "rollback", reboot_ok=True, keep_trial=True).succeeded()

    assert sorted(sum(one["reboot"] for one in done.records(host, "armed")) for host in fleet) == [1, 1, 2]
    assert all(fleet.settings(host) == before and boot_trees.boot(fleet[host].root) == line for host in fleet)


def test_a_kept_line_that_leaks_all_the_same_is_repaired_to_the_new_one(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b", stack="systemd_boot")
    fleet.run("enforce", **KEEP).succeeded()
    host = fleet[follower(fleet)]
    template = host.root / "etc/kernel/cmdline"
    text = template.read_text()
    template.unlink()
    boot_trees.install_kernel(host.root, "6.13.1-amd64")
    template.write_text(text)

    fleet.run("restore", reboot_ok=True).succeeded()

    line = boot_trees.boot(host.root)
    assert "pti=on" in line and "specfleet" not in line and "panic" not in line


@pytest.mark.parametrize("cause", ["watchdog", "timer", "kernel"])
def test_a_trial_that_cannot_be_kept_reboots_after_all(tmp_path, cause):
    fleet = Metal(tmp_path, "a", "b")
    fleet.stuck = cause

    def update(name, boot):
        if cause == "kernel" and boot["purpose"] == "candidate":
            boot_trees.install_kernel(fleet[name].root, "6.13.1-amd64")

    fleet.failing_hooks = {"health": update}

    done = fleet.run("enforce", **KEEP, **hooks(tmp_path)).succeeded()

    assert reboots(fleet) == [2, 3] and done.says("It reboots after all")
    assert fleet["a"].files() == fleet["b"].files() and "specfleet" not in fleet["a"].line + fleet["b"].line


@pytest.mark.parametrize(
    ("nowayout", "parameters", "reason"), [(1, [], "watchdog cannot be stopped"), (0, ["panic=30"], "other panic")]
)
def test_the_plan_says_why_a_trial_will_not_be_kept(tmp_path, nowayout, parameters, reason):
    fleet = Metal(tmp_path, "a", "b", nowayout=nowayout)
    policy = {"rules": [{"name": "isolation", "parameters": ["pti=on", *parameters]}]}

    done = fleet.run("enforce", **KEEP | {"policy": policy}).succeeded()

    assert reboots(fleet) == [2, 3] and done.says(reason) and done.says("2 reboots (3 on a canary)")
    assert all("watchdog_sec" in host.boots[0] for host in fleet.values())


def test_a_kept_trial_that_then_fails_its_health_check_goes_back(tmp_path):
    fleet = Metal(tmp_path, "a", "b")
    line, files = fleet["a"].line, fleet["a"].files()
    fleet.failing_hooks = {"health": lambda name, boot: boot["purpose"] == "adopt" and len(fleet[name].boots) == 1}

    done = fleet.run("enforce", **KEEP, **hooks(tmp_path)).failed()

    name = follower(fleet)
    assert (fleet[name].line, fleet[name].files()) == (line, files)
    assert done.records(name, "change")[-1]["result"] == "reverted"


def test_a_trial_by_kexec_is_never_kept(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b")
    for host in fleet.values():
        kexec_trees.take_one_shots_away(host.root)

    done = fleet.run("enforce", boot_method="kexec", **KEEP).succeeded()

    assert done.says("not kept running, since kexec") and [host.loader_passes for host in fleet.values()] == [1, 1]
