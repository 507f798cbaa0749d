# SPDX-License-Identifier: GPL-3.0-or-later
"""The experiment on real reboots of both loaders. One round is short enough for every commit."""

import pytest

from tests.lab.guests import lab
from tests.lab.scenarios.common import SHORT, both_loaders, comparison, left_behind
from tests.support import playbooks


@pytest.mark.parametrize("rounds", [1, 2], ids=["one_round", "two_rounds"])
def test_two_guests_run_opposite_orders_and_end_as_they_began(tmp_path, rounds):
    with lab(*both_loaders()) as guests:
        before = {name: (guest.cmdline(), guest.boot_files()) for name, guest in guests.items()}

        done = playbooks.run("ab", guests.inventory, tmp_path, serial=2, boots_per_profile=rounds, **SHORT).succeeded()

        assert {name: (guest.cmdline(), guest.boot_files()) for name, guest in guests.items()} == before
        assert [left_behind(guest) for guest in guests.values()] == [[], []]
    booted = [["mitigations=off" in boot["cmdline"].split() for boot in done.records(name, "boot")] for name in guests]
    assert sorted(booted) == [[False, True, True, False][: 2 * rounds], [True, False, False, True][: 2 * rounds]]
    for name in guests:
        assert done.report["hosts"][name]["status"] == "measured"
        assert done.report["hosts"][name]["restored"] is True
        assert comparison(done.report, name, "unmitigated", "syscall")["change_percent"] > 30
    assert "emulat" in (tmp_path / "report.md").read_text()
