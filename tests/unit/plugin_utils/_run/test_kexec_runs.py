# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole runs whose trials are started by kexec."""

import pytest

from tests.simulation.fleet import hooks
from tests.simulation.in_process import Killed, QuickFleet
from tests.support import boot_trees, kexec_trees

ONE_ROUND = {"reboot_ok": True, "boots_per_profile": 1}
KEXEC = ONE_ROUND | {"boot_method": "kexec"}
ISOLATION = {"policy": {"rules": [{"name": "isolation", "parameters": ["pti=on"]}]}, "reboot_ok": True}
OFFER = "set mitigation_boot_method=kexec"


@pytest.fixture
def raid(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    kexec_trees.take_one_shots_away(fleet["a"].root)
    return fleet


def reason(done):
    return done.report["hosts"]["a"]["reason"]


def test_an_experiment_passes_through_the_loader_only_to_go_home(raid):
    host = raid["a"]
    before = host.line, host.files()

    done = raid.run("ab", **KEXEC).succeeded()

    assert (len(host.boots), host.loader_passes) == (4, 1) and (host.line, host.files()) == before
    assert done.says("Started by: kexec") and done.report["hosts"]["a"]["status"] == "measured"


def test_kexec_is_offered_and_never_chosen_unasked(raid):
    assert OFFER in reason(raid.run("ab", **ONE_ROUND).failed())
    assert OFFER in reason(raid.run("enforce", folder="change", **ISOLATION).failed())
    boot_trees.write(raid["a"].root, "proc/sys/kernel/kexec_load_disabled", "1\n")
    told = reason(raid.run("ab", folder="hardened", **ONE_ROUND).failed())
    assert OFFER not in told and "kexec_load_disabled" in told and not raid["a"].boots


def test_a_host_that_forbids_kexec_is_refused_and_not_rebooted_another_way(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    boot_trees.write(fleet["a"].root, "proc/sys/kernel/kexec_load_disabled", "1\n")
    told = reason(fleet.run("ab", **KEXEC).failed())
    assert "kexec_load_disabled" in told and "mitigation_boot_method=loader" in told and not fleet["a"].boots


def test_a_host_that_fails_the_harmless_trial_gets_no_other(raid):
    raid["a"].inject(kexec_crashes=True)
    done = raid.run("ab", **KEXEC).failed()
    assert "kexec does not work here" in reason(done) and len(raid["a"].boots) == 1
    assert done.report["hosts"]["a"]["restored"] is True


def test_a_profile_that_changes_microcode_loading_is_left_out(raid):
    profiles = {"current": "", "off": "mitigations=off", "stale": "dis_ucode_ldr"}
    done = raid.run("ab", profiles=profiles, **KEXEC).succeeded()
    assert "kexec keeps" in done.records("a", "plan")[0]["skipped_profiles"]["stale"]
    assert {boot["profile"] for boot in done.records("a", "boot")} == {"current", "off"}


def test_like_hosts_with_another_method_are_another_cohort(tmp_path):
    own = {name: {"mitigation_boot_method": "kexec"} for name in "bc"}
    fleet = QuickFleet(tmp_path, *"abc", variables=own)

    report = fleet.run("ab", sample=1, **ONE_ROUND).succeeded().report

    plain = report["hosts"]["a"]["cohort"]
    found = {one["name"]: (one["size"], one["setups"][0]["boot_method"]) for one in report["cohorts"]}
    assert found == {plain: (1, "loader"), f"{plain}, by kexec": (2, "kexec")}


def test_a_baseline_by_another_method_is_not_compared(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    first = fleet.run("ab", **ONE_ROUND).succeeded()
    again = fleet.run("ab", folder="again", baseline=first.folder, **KEXEC).succeeded()
    assert "The runs differ in mitigation_boot_method." in (again.folder / "report.json").read_text()


@pytest.mark.parametrize("recovery", ["restore", "resume"])
def test_an_image_that_a_dead_controller_left_loaded_is_found(raid, recovery, monkeypatch):
    host, before = raid["a"], raid["a"].files()

    def die(name, by_kexec):
        if len(host.boots) == 2:
            raise Killed
        host.reboot(by_kexec)

    with monkeypatch.context() as patched:
        patched.setattr(raid, "reboot", die)
        run = raid.run("ab", **KEXEC).records(kind="run")[0]["run"]
    assert kexec_trees.is_loaded(host.root)

    if recovery == "restore":
        raid.run("restore", folder="elsewhere", resume=run, reboot_ok=True).succeeded()
    else:
        assert raid.run("ab", **ONE_ROUND).failed().says("other values of mitigation_boot_method")
        raid.run("ab", **KEXEC).succeeded()

    assert "specfleet" not in host.line and host.files() == before and host.loader_passes == 1


@pytest.mark.parametrize("loader", ["systemd-boot 257", ""])
def test_a_uki_host_is_measured_and_never_changed(tmp_path, monkeypatch, loader):
    fleet = QuickFleet(tmp_path, "a", stack="systemd_boot")
    host = fleet["a"]
    kexec_trees.make_uki_host(host.root, loader)
    before = host.line, host.files()
    for model in ("_run_systemd_boot", "_run_grub"):
        monkeypatch.setattr(boot_trees, model, lambda *_: (boot_trees.KERNELS[0], before[0]))

    assert OFFER in reason(fleet.run("ab", folder="plain", **ONE_ROUND).failed())
    fleet.run("enforce", folder="change", boot_method="kexec", **ISOLATION).failed()
    assert not host.boots
    done = fleet.run("ab", **KEXEC, **hooks(tmp_path)).succeeded()

    assert done.report["hosts"]["a"]["status"] == "measured" and (host.line, host.files()) == before
    assert sum("mitigations=off" in line for line in host.boots) == 1


def test_a_change_is_tried_by_kexec_and_adopted_through_the_loader(raid):
    host, line = raid["a"], raid["a"].line

    done = raid.run("enforce", boot_method="kexec", **ISOLATION).succeeded()

    assert done.says("does not pass through the boot loader") and done.says("trying the change by kexec first")
    assert done.records("a", "intent")[0]["boot_method"] == "kexec"
    assert ["pti=on" in one for one in host.boots] == [False, True, True] and host.loader_passes == 1
    raid.run("rollback", folder="back", boot_method="kexec", reboot_ok=True).succeeded()
    assert host.line == line


def test_no_canary_spares_a_host_the_harmless_trial_by_kexec(tmp_path):
    fleet = QuickFleet(tmp_path, "a", "b")
    for host in fleet.values():
        kexec_trees.take_one_shots_away(host.root)
    fleet.run("enforce", boot_method="kexec", **ISOLATION).succeeded()
    assert [(len(host.boots), host.loader_passes) for host in fleet.values()] == [(3, 1), (3, 1)]


def test_a_change_that_panics_by_kexec_is_never_written(raid):
    before = raid["a"].files()
    raid["a"].inject(panics_with="pti=on")
    raid.run("enforce", boot_method="kexec", **ISOLATION).failed()
    assert raid["a"].files() == before


def test_a_change_is_tried_through_the_loader_wherever_that_can(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    done = fleet.run("enforce", boot_method="kexec", **ISOLATION).succeeded()
    assert fleet["a"].loader_passes == 3 and done.records("a", "intent")[0]["boot_method"] == "loader"
    assert not done.says("by kexec")
