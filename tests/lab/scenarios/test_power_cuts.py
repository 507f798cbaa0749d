# SPDX-License-Identifier: GPL-3.0-or-later
"""A loader replays no journal, so what it needs must be in its place on the disk when a task returns."""

import pytest

from tests.lab.guests import lab
from tests.lab.scenarios.common import both_loaders, play

SET = """
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - specfleet.mitigations.kernel_cmdline:
        parameters: [pti=off]
"""


@pytest.mark.parametrize("spec", both_loaders(), ids=lambda spec: spec.name)
def test_a_change_is_booted_after_a_power_cut_at_once(spec, tmp_path):
    with lab(spec) as guests:
        guest = guests[spec.name]
        before = guest.cmdline().split()
        # Or the kernel's periodic write-back could do the module's work for it.
        guest.run("echo 0 >/proc/sys/vm/dirty_writeback_centisecs")

        play(guests, tmp_path, SET).succeeded()
        guest.power_cycle()
        guest.wait_for_ssh(timeout=180)

        assert sorted(guest.cmdline().split()) == sorted([*before, "pti=off"])
