# SPDX-License-Identifier: GPL-3.0-or-later
"""Trials behind the signed shim, with Secure Boot on and the kernel locked down."""

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, left_behind
from tests.support import playbooks

NOTE_STATE = "echo $(mokutil --sb-state; cat /sys/kernel/security/lockdown /proc/cmdline) >>/root/states"


def test_a_trial_boots_under_secure_boot(tmp_path):
    (tmp_path / "health.yml").write_text(f"- ansible.builtin.shell: {NOTE_STATE}\n  become: true\n")
    with lab(Spec("signed", secure_boot=True)) as guests:
        guest = guests["signed"]
        before = guest.cmdline(), guest.boot_files()
        guest.run(NOTE_STATE)

        done = playbooks.run(
            "ab", guests.inventory, tmp_path / "run", boots_per_profile=1, health_tasks=tmp_path / "health.yml", **SHORT
        ).succeeded()

        assert done.report["hosts"]["signed"]["status"] == "measured"
        states = guest.run("cat /root/states").splitlines()
        assert any("mitigations=off" in state for state in states)
        assert all(state.startswith("SecureBoot enabled") and "[integrity]" in state for state in states), states
        assert (guest.cmdline(), guest.boot_files()) == before
        assert left_behind(guest) == []
