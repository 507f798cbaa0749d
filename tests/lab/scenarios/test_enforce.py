# SPDX-License-Identifier: GPL-3.0-or-later
"""Enforcement and rollback on real reboots of both loaders."""

import pytest

from tests.lab.guests import lab
from tests.lab.scenarios.common import both_loaders, play, reboots
from tests.support import playbooks

POLICY = {"rules": [{"name": "everywhere", "forbid": ["mitigations=off"], "require": {"meltdown": "mitigated"}}]}
UNMITIGATE = """
- hosts: all
  become: true
  gather_facts: false
  roles:
    - role: specfleet.mitigations.kernel_cmdline
      kernel_cmdline_parameters: [mitigations=off]
      kernel_cmdline_reboot_ok: true
"""


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    with lab(*both_loaders()) as started:
        play(started, tmp_path_factory.mktemp("set-up"), UNMITIGATE).succeeded()
        yield started


def state(guests):
    return {name: (guest.boot_id(), guest.boot_files()) for name, guest in guests.items()}


def lines(guests):
    return {name: guest.cmdline() for name, guest in guests.items()}


def test_a_failed_health_check_ends_on_the_old_line_with_the_next_host_untouched(guests, tmp_path):
    (tmp_path / "health.yml").write_text(
        "- ansible.builtin.fail: {msg: the shop is down}\n  when: mitigation_boot.purpose == 'candidate'\n"
    )
    before, old_lines = state(guests), lines(guests)
    done = playbooks.run(
        "enforce",
        guests.inventory,
        tmp_path / "run",
        policy=POLICY,
        reboot_ok=True,
        health_tasks=tmp_path / "health.yml",
    ).failed()

    (tried,) = [name for name, host in done.report["hosts"].items() if host["status"] == "failed"]
    (spared,) = set(guests) - {tried}
    assert done.says("the shop is down")
    assert state(guests)[spared] == before[spared]
    assert guests[tried].boot_files() == before[tried][1]

    playbooks.run(
        "enforce",
        guests.inventory,
        tmp_path / "other-loader",
        *("--limit", spared),
        policy=POLICY,
        reboot_ok=True,
        health_tasks=tmp_path / "health.yml",
    ).failed()
    assert guests[spared].boot_id() != before[spared][0]
    assert guests[spared].boot_files() == before[spared][1]
    assert lines(guests) == old_lines


def test_a_host_is_found_previewed_fixed_left_alone_and_rolled_back(guests, tmp_path):
    def run(verb, name, *options, **variables):
        return playbooks.run(verb, guests.inventory, tmp_path / name, *options, serial=2, **variables)

    before, old_lines = state(guests), lines(guests)
    assert run("audit", "audit", "--become", policy=POLICY).failed().says("mitigations=off")

    preview = run("enforce", "preview", "--check", "--diff", policy=POLICY, reboot_ok=True).succeeded()
    assert any(line.startswith("-") and "mitigations=off" in line for line in preview.output.splitlines())
    assert state(guests) == before

    fix = run("enforce", "fix", policy=POLICY, reboot_ok=True).succeeded()
    for name, guest in guests.items():
        # Each is the canary of its boot stack.
        assert reboots(fix, name) == 3
        assert guest.cmdline() == old_lines[name].replace(" mitigations=off", "")
        assert guest.run("cat /sys/devices/system/cpu/vulnerabilities/meltdown").strip() == "Mitigation: PTI"

    fixed = state(guests)
    again = run("enforce", "again", policy=POLICY, reboot_ok=True).succeeded()
    assert state(guests) == fixed
    assert again.output.count("changed=0") == len(guests)

    rollback = run("rollback", "rollback", reboot_ok=True).succeeded()
    assert lines(guests) == old_lines
    assert [reboots(rollback, name) for name in guests] == [2, 2]

    rolled_back = state(guests)
    assert run("enforce", "held", policy=POLICY, reboot_ok=True).succeeded().says("mitigation_release_hold")
    assert state(guests) == rolled_back
