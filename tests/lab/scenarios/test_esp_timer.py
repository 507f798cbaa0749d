# SPDX-License-Identifier: GPL-3.0-or-later
"""The return timer, where the one-shot is a flag on the ESP."""

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, left_behind
from tests.support import playbooks


def test_the_return_timer_cancels_the_next_trial_and_goes_home(tmp_path):
    with lab(Spec("mirror", "grub-efi", storage="raid1", esp="raid1")) as guests:
        guest = guests["mirror"]
        line, files = guest.cmdline(), guest.boot_files()
        with playbooks.Running("ab", guests.inventory, tmp_path / "run", **SHORT) as running:
            running.wait_for_records("armed", 2)
        trial = guest.boot_id()
        assert "specfleet.trial" in guest.cmdline()
        assert "specfleet_flag=esp" in guest.run("cat /boot/efi/specfleet.env")

        guest.run("systemctl start --no-block specfleet-return.service", check=False)
        guest.wait_for_ssh(after_boot=trial)

        assert guest.cmdline() == line
        run = playbooks.records(tmp_path / "run", kind="run")[0]["run"]
        playbooks.run("restore", guests.inventory, tmp_path / "restore", resume=run).succeeded()
        assert (guest.boot_files(), left_behind(guest)) == (files, [])
