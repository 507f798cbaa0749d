# SPDX-License-Identifier: GPL-3.0-or-later
"""Trials by kexec, on guests that have no kexec-tools. test_installs.py has the faults and enforcement, on RAID."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, comparison, play
from tests.lab.scenarios.witness import Witness
from tests.lab.support import progress, run_program

KEXEC = SHORT | {"boot_method": "kexec", "boots_per_profile": 1}
PARTS = {
    "stub": "/usr/lib/systemd/boot/efi/linuxx64.efi.stub",
    "osrel": "/etc/os-release",
    "linux": "/vmlinuz",
    "initrd": "/initrd.img",
}
ADDRESSES = {"osrel": 0x20000, "cmdline": 0x30000, "linux": 0x2000000, "initrd": 0x4000000}
LOAD_CRASH_KERNEL = """python3 -c '
import ctypes, glob, os
kernel = os.open(glob.glob("/boot/vmlinuz-*")[0], os.O_RDONLY)
assert ctypes.CDLL(None).syscall(320, kernel, -1, 0, None, 2 | 4) == 0'"""
IMAGES = "cat /sys/kernel/kexec_loaded /sys/kernel/kexec_crash_loaded"


def run_tasks(guests, folder, *tasks):
    return play(guests, folder, json.dumps([{"hosts": "all", "become": True, "gather_facts": False, "tasks": tasks}]))


def boot_a_uki(guests, folder, line):
    """Put together by hand, so it has no section with the kernel's release."""
    (guest,) = guests.values()
    guest.run("ln -sf /boot/vmlinuz-* /vmlinuz; ln -sf /boot/initrd.img-* /initrd.img")
    fetches = [{"fetch": {"src": path, "dest": f"{folder}/{name}", "flat": True}} for name, path in PARTS.items()]
    run_tasks(guests, folder, *(task | {"become": False} for task in fetches)).succeeded()
    (folder / "cmdline").write_text(line)
    options = [
        option
        for name, address in ADDRESSES.items()
        for option in (f"--add-section=.{name}={folder / name}", f"--change-section-vma=.{name}={address}")
    ]
    run_program("objcopy", *options, folder / "stub", folder / "uki")
    run_tasks(guests, folder, {"copy": {"src": f"{folder}/uki", "dest": "/root/uki"}}).succeeded()
    guest.run("cp /root/uki /boot/efi/EFI/Linux/lab.efi && rm /boot/efi/loader/entries/*")
    guest.reboot()


def step(name, **arguments):
    lease = {"run": "r", "attempt": "a", "playbook": "ab", "owner": "lab", "seconds": 600, "records": []}
    return {"specfleet.mitigations.trial_boot": {"step": name, "lease": lease, "arguments": arguments}}


def test_on_a_plain_guest_kexec_shows_the_same_effect_as_real_reboots(tmp_path):
    """On twins at the same time, so that both methods meet the same load on this machine."""

    def measure(method):
        witness = Witness(guests, method)
        started = time.monotonic()
        done = witness.run("ab", tmp_path / method, **KEXEC | {"boot_method": method})
        seconds = time.monotonic() - started
        row = comparison(done.succeeded().report, method, "unmitigated", "syscall")
        progress(f"By {method}: {seconds:.0f} s, and {row['change_percent']:+.0f}% without mitigations")
        witness.assert_started_cleanly_by(*[method] * 3, "loader")
        witness.assert_as_it_began()
        return row["change_percent"], {boot["profile"]: boot["state"] for boot in done.records(method, "boot")}

    with lab(Spec("kexec", flavour="stock"), Spec("loader", flavour="stock")) as guests, ThreadPoolExecutor() as twins:
        (effect, states), (real_effect, real_states) = twins.map(measure, guests)

    assert states == real_states
    # The effect is about tenfold, and an emulator's speed is not steady.
    assert min(effect, real_effect) > 30 and 0.5 < (100 + effect) / (100 + real_effect) < 2


def test_a_uki_is_measured_and_its_crash_kernel_left_alone(tmp_path):
    with lab(Spec("uki", "systemd-boot", "stock")) as guests:
        guest = guests["uki"]
        line = guest.cmdline().partition(" ")[2] + " crashkernel=96M"
        boot_a_uki(guests, tmp_path, line)
        witness = Witness(guests, "uki")
        assert guest.cmdline() == line

        guest.run(LOAD_CRASH_KERNEL)
        trial = {"line": f"{line} specfleet.trial=1", "default_line": line, "method": "kexec", "return_seconds": 600}
        arm = step("arm", in_boot=None, kernel=None, exposes=False, description="", **trial)
        run_tasks(guests, tmp_path, step("claim", named_run=None, drained=False), arm).succeeded()
        assert guest.run(IMAGES).split() == ["1", "1"]
        witness.run("restore", tmp_path / "restore", resume="r").succeeded()
        assert guest.run(IMAGES).split() == ["0", "1"]

        done = witness.run("ab", tmp_path / "run", **KEXEC).succeeded()

        assert done.report["hosts"]["uki"]["status"] == "measured"
        witness.assert_started_cleanly_by("kexec", "kexec", "kexec", "loader")
        witness.assert_as_it_began()
        guest.run("echo 1 >/proc/sys/kernel/kexec_load_disabled")
        assert witness.run("ab", tmp_path / "hardened", boot_method="kexec").says("kexec_load_disabled is 1")
