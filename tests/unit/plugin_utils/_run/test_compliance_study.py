# SPDX-License-Identifier: GPL-3.0-or-later
"""The study `compliance` tries what enforcement would do, and changes nothing for good."""

from tests.simulation.in_process import QuickFleet

STUDY = {"study": "compliance", "reboot_ok": True, "boots_per_profile": 1}
POLICY = {"rules": [{"name": "strict", "parameters": ["retbleed=stuff"], "forbid": ["quiet"]}]}


def test_it_compares_the_hosts_own_line_with_the_enforced_one(tmp_path):
    fleet = QuickFleet(tmp_path, "web")

    done = fleet.run("ab", policy=POLICY, **STUDY).succeeded()

    lines = {boot["profile"]: set(boot["cmdline"].split()) for boot in done.records(kind="boot")}
    assert "retbleed=stuff" in lines["compliant"] - lines["current"]
    assert "quiet" in lines["current"] - lines["compliant"]
    assert {(row["reference"], row["profile"]) for row in done.report["comparisons"]} == {("current", "compliant")}


def test_it_needs_a_policy_that_would_change_something(tmp_path):
    fleet = QuickFleet(tmp_path, "web")

    assert fleet.run("ab", **STUDY).failed().says("Set mitigation_policy")
    host = fleet.run("ab", policy="kernel-defaults", **STUDY).report["hosts"]["web"]

    assert host["status"] == "skipped" and "already follows it" in host["reason"] and not fleet["web"].boots
