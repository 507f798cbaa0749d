# SPDX-License-Identifier: GPL-3.0-or-later
"""On each kind of install: the experiment, a profile that panics, enforcement, rollback and a power cut.

Run with `-n 2 --dist loadgroup` to have two guests side by side.
"""

import sys

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, comparison, left_behind
from tests.support import playbooks

# Each guest, with the variables that it needs beyond the defaults.
INSTALLS = [
    (Spec("raid1", "grub-efi", storage="raid1"), {}),
    (Spec("raid1-esp", "grub-efi", storage="raid1", esp="raid1"), {}),
    (Spec("lvm", "grub-efi", storage="lvm"), {}),
    (Spec("bls", flavour="bls"), {}),
    (Spec("raid1-bios", "grub", storage="raid1"), {"boot_method": "kexec"}),
]
EXPERIMENT = SHORT | {"boots_per_profile": 1}
MENU = "/boot/grub/grub.cfg"
POLICY = {"rules": [{"name": "stuffing", "parameters": ["retbleed=stuff"]}]}
# The kernel then passes over its initramfs, without which it finds no root. Both panic, to save a good boot.
PANICKING = {"broken": "rdinit=/none", "broken_too": "rdinit=/none pti=off"}


class Install:
    def __init__(self, guests, variables):
        (self.guest,) = guests.values()
        self.inventory, self.variables = guests.inventory, variables
        self.line, self.boot_files = self.guest.cmdline(), self.guest.boot_files()
        self.kept = []

    def start(self, verb, folder, **variables):
        return playbooks.Running(verb, self.inventory, folder, **self.variables | variables)

    def run(self, verb, folder, **variables):
        with self.start(verb, folder, **variables) as running:
            return running.finish()

    def assert_as_it_began(self):
        assert (self.guest.cmdline(), self.guest.boot_files()) == (self.line, self.boot_files)
        assert [path for path in left_behind(self.guest) if path not in self.kept] == []


@pytest.fixture(
    scope="module",
    params=[pytest.param(one, id=one[0].name, marks=pytest.mark.xdist_group(one[0].name)) for one in INSTALLS],
)
def started(request):
    spec, variables = request.param
    with lab(spec) as guests:
        yield Install(guests, variables)


@pytest.fixture
def install(started):
    seen = len(started.guest.console())
    yield started
    # pytest shows it if the test fails.
    sys.stderr.write(started.guest.console()[seen:])


def test_the_experiment_measures_both_profiles(install, tmp_path):
    done = install.run("ab", tmp_path, **EXPERIMENT).succeeded()

    install.assert_as_it_began()
    name = install.guest.name
    assert sorted("mitigations=off" in boot["cmdline"].split() for boot in done.records(name, "boot")) == [False, True]
    assert (done.report["hosts"][name]["status"], done.report["hosts"][name]["restored"]) == ("measured", True)
    assert comparison(done.report, name, "unmitigated", "syscall")["change_percent"] > 30


def test_a_profile_that_panics_is_booted_once(install, tmp_path):
    seen = len(install.guest.console())

    done = install.run("ab", tmp_path, profiles=PANICKING, **EXPERIMENT).failed()

    host = done.report["hosts"][install.guest.name]
    assert (host["status"], host["restored"]) == ("failed", True), done.output
    assert "broken" in host["reason"]
    assert install.guest.console()[seen:].count("Kernel panic - not syncing") == 1
    install.assert_as_it_began()


def test_a_policy_is_tried_enforced_and_rolled_back(install, tmp_path):
    guest = install.guest

    done = install.run("enforce", tmp_path / "enforce", policy=POLICY, reboot_ok=True).succeeded()

    assert "candidate" in [record["purpose"] for record in done.records(kind="arrived")]
    assert sorted(guest.cmdline().split()) == sorted([*install.line.split(), "retbleed=stuff"])
    assert "Stuffing" in guest.run("cat /sys/devices/system/cpu/vulnerabilities/retbleed")

    install.run("rollback", tmp_path / "rollback", reboot_ok=True).succeeded()

    # A menu that is regenerated in the running guest differs from the installer's in its hints and its firmware entry.
    install.boot_files |= {path: sha for path, sha in guest.boot_files().items() if path == MENU}
    guest.run(f"! grep retbleed {MENU}")
    # The record of the change stays, and holds the host back from the next enforcement.
    install.kept = ["/var/lib/specfleet"]
    install.assert_as_it_began()


def test_a_power_cut_ends_a_trial_whose_controller_is_lost(install, tmp_path):
    """It comes last, because a mirror also loses its first disk."""
    guest = install.guest
    with install.start("ab", tmp_path / "run", **EXPERIMENT) as running:
        running.wait_for_records("armed", 1)
    if install.variables.get("boot_method") == "kexec":
        # No image outlives a power cut, so this trial has to be started.
        before = guest.boot_id()
        guest.run("systemctl start --no-block kexec.target", check=False)
        guest.wait_for_ssh(after_boot=before)
    else:
        guest.power_cycle()
        guest.wait_for_ssh()
    assert playbooks.records(tmp_path / "run", kind="asked")[-1]["marker"] in guest.cmdline()

    guest.power_cycle_with(len(guest.image.disks) - 1)
    guest.wait_for_ssh()

    assert guest.cmdline() == install.line
    guest.run("systemctl is-system-running --wait", check=False)
    if (guest.spec.storage, guest.spec.esp) == ("raid1", "plain"):
        install.boot_files = {path: sha for path, sha in install.boot_files.items() if "/boot/efi/" not in path}
    run = playbooks.records(tmp_path / "run", kind="run")[0]["run"]
    playbooks.run("restore", install.inventory, tmp_path / "restore", resume=run).succeeded()
    install.assert_as_it_began()
