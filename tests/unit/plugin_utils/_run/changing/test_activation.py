# SPDX-License-Identifier: GPL-3.0-or-later
"""One reboot for microcode or a kernel that is installed, and none where that cannot help."""

import re
import struct
import time

import pytest

from tests.simulation.fleet import hooks
from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees
from tests.support.kernel_trees import STATUS, host_files, write_tree, x86_cpuinfo

NEW_KERNEL = "6.13.1-amd64"
OLD, NEW = 0x2006E05, 0x2007006
NEEDS = {
    "kernel": {"require": {"gather_data_sampling": "mitigated"}},
    "revision": {"microcode": hex(NEW)},
    "microcode": {"require": {"mds": "partial"}},
}


def intel_update(revision):
    header = [1, revision, 0x01012025, 0x50654, 0, 1, 0x87, 16, 64]
    header[4] = -sum(header) % 2**32
    return struct.pack("<9I28x", *header)


class Servers(QuickFleet):
    """Their first kernel does not know of GDS, and their first microcode cannot clear buffers."""

    def __init__(self, folder, *names, helps=True):
        super().__init__(folder, *names)
        self.helps = helps
        for host in self.values():
            self._show(host, has_kernel=False, has_microcode=False)

    def install(self, need):
        for host in self.values():
            if need == "kernel":
                boot_trees.install_kernel(host.root, NEW_KERNEL)
            else:
                write_tree(host.root, {"lib/firmware/intel-ucode/06-55-04": intel_update(NEW)})

    def reboot(self, name, by_kexec=False):
        super().reboot(name, by_kexec)
        host = self[name]
        has_kernel = NEW_KERNEL in boot_trees.read(host.root, "proc/sys/kernel/osrelease")
        self._show(host, self.helps and has_kernel, self.helps and (host.root / "lib/firmware").exists())

    def _show(self, host, has_kernel, has_microcode):
        changes = {} if has_kernel else {"gather_data_sampling": None}
        if not has_microcode:
            changes["mds"] = "Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable"
        files = {path: text for path, text in host_files("skylake", **changes).items() if path.startswith(STATUS)}
        for status in (host.root / STATUS.lstrip("/")).iterdir():
            status.unlink()
        cpuinfo = x86_cpuinfo("GenuineIntel", 6, 85, 4, microcode=[NEW if has_microcode else OLD])
        write_tree(host.root, files | {"/proc/cpuinfo": cpuinfo})

    def enforce(self, need, **variables):
        return self.run("enforce", policy={"rules": [{"name": "needs", **NEEDS[need]}]}, reboot_ok=True, **variables)

    def audit(self, need):
        done = self.run("audit", "audit", policy={"rules": [{"name": "needs", **NEEDS[need]}]}).failed()
        return done.report["hosts"]["a"]["policy"]

    def reboots(self):
        return sorted(len(host.boots) for host in self.values())


@pytest.mark.parametrize("need", NEEDS)
def test_what_is_installed_is_activated_by_one_approved_reboot(tmp_path, need):
    fleet = Servers(tmp_path, "a", "b")
    assert fleet.enforce(need).failed().says("breaks the policy") and fleet.reboots() == [0, 0]
    assert fleet.audit(need) == "not_fixable"
    fleet.install(need)
    assert fleet.audit(need) == "pending_reboot"
    files = fleet["a"].files()

    preview = fleet.enforce(need, check=True).succeeded()
    digest = re.search(r"mitigation_digest=(\w+)", preview.output)[1]
    done = fleet.enforce(need, digest=digest, soak_seconds=1, **hooks(tmp_path)).succeeded()

    assert preview.says(
        f"activate Linux {NEW_KERNEL}; 1 reboot" if need == "kernel" else f"activate microcode {NEW:#x}"
    )
    calls = ["drain", "health adopt", "undrain"]
    assert fleet.reboots() == [1, 1] and sorted(fleet.hook_calls.values()) == [calls, [*calls, "health soak"]]
    assert done.records("a", "policy")[-1]["status"] == "compliant"
    assert {path: text for path, text in fleet["a"].files().items() if "approval" not in path} == files
    fleet.enforce(need).succeeded()
    assert fleet.reboots() == [1, 1]


@pytest.mark.parametrize("need", NEEDS)
def test_a_reboot_that_does_not_help_stops_the_rollout(tmp_path, need):
    fleet = Servers(tmp_path, "a", "b", helps=False)
    fleet.install(need)

    done = fleet.enforce(need, serial=2, **hooks(tmp_path)).failed()

    assert done.says("has not helped") and fleet.reboots() == [0, 1]
    assert sorted(change["result"] for change in done.report["changes"]) == ["planned", "unchanged"]
    assert not any(host["left"] for host in done.report["hosts"].values())


def test_an_update_that_the_policy_does_not_need_gets_no_reboot(tmp_path):
    fleet = Servers(tmp_path, "a")
    fleet.install("kernel")
    fleet.enforce("revision").failed()
    fleet.install("microcode")

    fleet.run("enforce", policy={"rules": [{"name": "met", "require": "meltdown"}]}, reboot_ok=True).succeeded()
    fleet.run("enforce", policy={"rules": [{"name": "far", "microcode": hex(NEW + 1)}]}, reboot_ok=True).failed()

    assert fleet.reboots() == [0]


def test_a_default_entry_with_an_older_kernel_gets_none(tmp_path):
    fleet = Servers(tmp_path, "a")
    boot_trees.write(fleet["a"].root, "proc/sys/kernel/osrelease", "6.100.0-amd64\n")

    assert fleet.enforce("kernel").failed().says("breaks the policy") and fleet.reboots() == [0]


@pytest.mark.parametrize(("started", "reboots"), [(60, 0), (-60, 1)])
def test_microcode_needs_an_initramfs_that_was_written_since_the_host_started(tmp_path, started, reboots):
    fleet = Servers(tmp_path, "a")
    fleet.install("microcode")
    boot_trees.write(fleet["a"].root, "proc/stat", f"btime {int(time.time()) + started}\n")

    assert fleet.audit("revision") == ("pending_reboot" if reboots else "not_fixable")
    done = fleet.enforce("revision")

    assert fleet.reboots() == [reboots] and done.says("rebuild the initramfs") != bool(reboots)


def test_an_approval_for_one_kernel_is_none_for_the_next(tmp_path):
    fleet = Servers(tmp_path, "a")
    fleet.install("kernel")
    digest = re.search(r"mitigation_digest=(\w+)", fleet.enforce("kernel", check=True).output)[1]
    boot_trees.install_kernel(fleet["a"].root, "6.14.2-amd64")

    assert fleet.enforce("kernel", digest=digest).failed().says("another change for a") and fleet.reboots() == [0]
