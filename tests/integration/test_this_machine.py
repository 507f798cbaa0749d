# SPDX-License-Identifier: GPL-3.0-or-later
"""Measuring the machine that runs the tests. Only the workloads' own processes are switched."""

import sys
from pathlib import Path

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads import speculation
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.runner import measure

from tests.support import playbooks

SHORT = {"runs_per_boot": 3, "run_seconds": 0.1, "settle_seconds": 0}
# Any use of become fails with these.
NO_BECOME = {
    "ANSIBLE_BECOME_EXE": "/bin/false",
    "ANSIBLE_BECOME_ALLOW_SAME_USER": "1",
    "ANSIBLE_LOCALHOST_WARNING": "0",
    "ANSIBLE_INVENTORY_UNPARSED_WARNING": "0",
}
SERVER = (
    f"{sys.executable} -c 'import ctypes, time; ctypes.CDLL(None).prctl(53, 0, 2, 0, 0); "
    """open("ready", "w"); time.sleep(60)' & until [ -e ready ]; do sleep 0.05; done"""
)


def switchable(name):
    if refusal := speculation.refusal(Host(), name):
        pytest.skip(refusal)


def test_it_measures_this_machine_with_no_inventory_consent_or_become(tmp_path):
    done = playbooks.run("measure", None, tmp_path, env=NO_BECOME, workloads="syscall", **SHORT).succeeded()

    (level,) = done.report["measurement"]["levels"]
    assert (level["name"], level["unit"]) == ("localhost", "calls/s") and done.says("The hosts as they are")
    assert not Path("/var/lib/specfleet").exists()


def test_store_bypass_gives_an_interval_here(tmp_path):
    switchable("store_bypass")
    variables = SHORT | {"study": "store_bypass", "workloads": "interpreter", "boots_per_profile": 2}

    done = playbooks.run("ab", None, tmp_path, env=NO_BECOME, **variables).succeeded()

    (row,) = done.report["comparisons"]
    assert row["interval_percent"] and row["cost_of"] == "protected" and not row["aa_check"]


@pytest.mark.parametrize("name", speculation.PROTECTIONS)
@pytest.mark.parametrize("value", ["on", "off"])
def test_the_switch_reaches_commands_and_servers_and_nothing_else(tmp_path, name, value):
    switchable(name)
    protection, own = speculation.PROTECTIONS[name], Path("/proc/self/status")
    before = [line for line in own.read_text().splitlines() if line.startswith("Speculation")]
    options = {
        "setup": "sleep 60 & echo $! >pid",
        "command": f"grep -h {protection.field} /proc/self/status /proc/$(cat pid)/status >{tmp_path}/seen",
    }

    assert "error" not in measure("command", options, 1, 1, protections={name: value})

    assert (tmp_path / "seen").read_text() == f"{protection.field}:\t{protection.shown[value]}\n" * 2
    assert set(before) <= set(own.read_text().splitlines())


def test_a_server_that_switches_itself_back_fails_its_workload():
    switchable("store_bypass")

    result = measure("command", {"setup": SERVER, "command": "true"}, 1, 1, protections={"store_bypass": "on"})

    assert "store_bypass is not switched on" in result["error"] and "thread vulnerable" in result["error"]


def test_a_call_that_succeeds_and_changes_nothing_is_refused(monkeypatch):
    switchable("store_bypass")
    monkeypatch.setitem(speculation._CONTROLS, "on", speculation._CONTROLS["off"])

    assert measure("syscall", {}, 1, 0.1, protections={"store_bypass": "on"})["not_switched"]
