# SPDX-License-Identifier: GPL-3.0-or-later
"""SMT is switched on a real kernel within one boot, and comes back whatever happens to the controller."""

import time

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, comparison, left_behind
from tests.support import playbooks

CPUS = "/sys/devices/system/cpu"
STUDY = SHORT | {"study": "smt_run_time", "boots_per_profile": 2}
ON, OFF = ["on", "0-1"], ["off", "0"]


@pytest.fixture(scope="module")
def guests():
    with lab(Spec("threads", flavour="stock", threads=2)) as started:
        yield started


@pytest.fixture
def guest(guests):
    """No test may reboot it, change its boot files or leave anything on it."""
    (one,) = guests.values()
    before = one.boot_id(), one.boot_files()
    yield one
    assert (one.boot_id(), one.boot_files(), smt(one)) == (*before, ON)
    assert left_behind(one) + one.run("find /run -maxdepth 1 -name 'specfleet*'").split() == []
    assert "specfleet" not in one.run("systemctl list-timers")


def smt(guest):
    return guest.run(f"cat {CPUS}/smt/control {CPUS}/online").split()


def kill_with_smt_off(guests, folder, **variables):
    with playbooks.Running("ab", guests.inventory, folder, **STUDY | variables) as running:
        running.wait_until(lambda: "nosmt" in [boot["profile"] for boot in playbooks.records(folder, kind="boot")])
    return playbooks.records(folder, kind="run")[0]["run"]


def test_the_study_gives_an_interval_with_no_reboot(guests, guest, tmp_path):
    done = playbooks.run("ab", guests.inventory, tmp_path, **STUDY).succeeded()

    seen = [(boot["state"]["smt"], boot["condition"]["online_cpus"]) for boot in done.records(kind="boot")]
    assert seen == [tuple(ON), tuple(OFF), tuple(OFF), tuple(ON)]
    assert comparison(done.report, guest.name, "nosmt", "syscall")["interval_percent"]
    assert done.says("Run-time study") and done.report["hosts"][guest.name]["restored"]


def test_restore_undoes_what_a_killed_controller_left(guests, guest, tmp_path):
    run = kill_with_smt_off(guests, tmp_path / "run")
    assert smt(guest) == OFF and "specfleet-return" in guest.run("systemctl list-timers")

    playbooks.run("restore", guests.inventory, tmp_path / "restore", resume=run, reboot_ok=True).succeeded()


def test_the_return_timer_undoes_it_too(guests, guest, tmp_path):
    # Each lease covers the step under way, so that has to be short.
    short = {"workloads": [{"name": "syscall", "timeout": 5}], "return_seconds": 30, "reboot_timeout": 10}
    run = kill_with_smt_off(guests, tmp_path / "run", **short)
    assert smt(guest) == OFF

    deadline = time.monotonic() + 300
    while smt(guest) != ON:
        assert time.monotonic() < deadline, guest.run("systemctl list-timers; journalctl -u specfleet-return")
        time.sleep(5)

    playbooks.run("restore", guests.inventory, tmp_path / "restore", resume=run).succeeded()


def test_an_emulated_cpu_refuses_the_switch_of_a_process(guests, guest, tmp_path):
    done = playbooks.run("ab", guests.inventory, tmp_path, study="store_bypass", load_ok=True).failed()

    assert done.says("A process cannot switch store_bypass here") and not done.report["comparisons"]
