# SPDX-License-Identifier: GPL-3.0-or-later
"""Whole runs for the page's tests and benchmark. Facts and verdicts come from the real code, figures from a model."""

import datetime

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import evaluate
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.situation import HostPolicy

from tests.support.fleets import WORKLOADS, Run, measured_fleet
from tests.support.kernel_trees import server
from tests.support.policy_support import CATALOGUE, boot

DOWNFALL = {"id": "CVE-2022-40982", "vulnerabilities": ["gather_data_sampling"]}
ZENBLEED = {"id": "CVE-2023-20593", "vulnerabilities": ["zenbleed"]}
RACK = 140
POLICY = {
    "rules": [
        {"name": "everywhere", "require": {"gather_data_sampling": "mitigated"}},
        {"name": "store_bypass", "ids": ["SEC-0042"], "forbid": "spec_store_bypass_disable=off"},
    ],
    "exceptions": [
        {
            "groups": "lab",
            "allow": "spec_store_bypass_disable=off",
            "reason": "Only our own code runs here.",
            "approved_by": "CHG-7",
            "expires": "2026-03-20",
        }
    ],
}
READY = {"status": "ready", "tried_by": "loader", "obstacles": []}
ON_RAID = {"status": "needs_kexec", "tried_by": "kexec", "obstacles": ["GRUB cannot write to /boot, which is on RAID."]}


def _server(model, cpu, revision, line="", **texts):
    quiet = (
        {"mmio_stale_data": "Not affected"}
        if cpu.startswith("06")
        else {"retbleed": "Not affected", DOWNFALL["vulnerabilities"][0]: "Not affected"}
    )
    absent = [
        "meltdown",
        "itlb_multihit",
        "srbds",
        "reg_file_data_sampling",
        "indirect_target_selection",
        "tsa",
        "vmscape",
        "old_microcode",
    ]
    states = dict.fromkeys(absent, "Not affected") | quiet | texts
    facts = server(cpu, revision, "fpu ssbd md_clear", log=[], smt="off", line=line, **states)
    facts["cpu"]["model_name"] = model
    facts["microcode"].update(status="current", on_disk=facts["microcode"]["running"])
    return facts, boot(line)


def _tiers():
    """By group: its share of 3,000 hosts, its facts and its boot lines."""
    open_store = {"line": "spec_store_bypass_disable=off", "spec_store_bypass": "Vulnerable"}
    return {
        "web": (1800, *_server("Xeon Gold 6338", "06-6a-06", 0xD000410)),
        "db": (740, *_server("EPYC 7543", "19-01-01", 0xA0011DE)),
        "batch": (
            400,
            *_server("Xeon Gold 6230", "06-55-07", 0x5003302, gather_data_sampling="Vulnerable: No microcode"),
        ),
        "cache": (40, *_server("Xeon Gold 6326", "06-6a-06", 0xD000410, **open_store)),
        "lab": (8, *_server("Xeon Gold 6326", "06-6a-06", 0xD000410, **open_store)),
    }


def mixed_fleet(hosts=3000, measured=10, playbook="ab", workloads=WORKLOADS):
    """Of 3,000 hosts, 400 are exposed to Downfall, 40 can be fixed by a parameter, and 12 are unreachable.

    `measured` hosts each of web and db are a sample of their tier.
    """
    run = Run("nightly", playbook, cves=[DOWNFALL, ZENBLEED], policy=True)
    policy, today = load_policy(POLICY, CATALOGUE), datetime.date(2026, 3, 1)
    for tier, (share, facts, lines) in _tiers().items():
        verdict = evaluate(HostPolicy(policy, tier, [tier], CATALOGUE, today), facts, lines)
        for number in range(1, max(1, round(share * hosts / 3000)) + 1):
            name, groups = f"{tier}{number}", [tier, f"rack{len(run.header['hosts']) // RACK + 1}"]
            first = len(run.records)
            if tier in ("web", "db") and number <= measured:
                gains = {"unmitigated": 0.3 if tier == "web" else 0.12}
                run.measure(name, gains, workloads=workloads, facts=facts, groups=groups, rounds=1)
            else:
                in_experiment = tier in ("web", "db") and measured
                run.target(name, facts, groups, reason="Not in the sample." if in_experiment else None)
            run.records[first]["readiness"] = ON_RAID if tier == "cache" and number % 8 == 0 else READY
            if name == "cache1":
                run.records[first]["hold"] = "on 2026-02-27T10:00:00Z by operator, ticket CHG-9."
            run.add("policy", name, **verdict)
    for number in range(1, max(1, round(12 * hosts / 3000)) + 1):
        run.target(f"edge{number}", groups=["edge"], status="unreachable", reason="No route to host.")
    if measured:
        run.add("state", "web1", left=["locked", "drained"])
    return run


def experiment(name="today", day=8, microcode=0xD000410):
    facts, __ = _server("Xeon Gold 6338", "06-6a-06", microcode)
    run = Run(name, day=day, seed=day)
    return measured_fleet(3, run, facts=facts, groups=["web"])


def earlier_experiment():
    """Since then, `current` has become slower at syscall while `unmitigated` has stayed as it was."""
    run = experiment("last-week", 1, 0xD000404)
    for period in run.find("boot", profile="current"):
        for measurement in run.find("measurement", boot_id=period["boot_id"], workload="syscall"):
            measurement["metrics"][0]["values"] = [1.2 * value for value in measurement["metrics"][0]["values"]]
    return run


def measurement(name, day, updated):
    """Of seven hosts as they are, of which the first `updated` have a microcode that costs 5%."""
    run, as_found = Run(name, "measure", day, seed=day), {"current": {"parameters": []}}
    old, new = (_server("Xeon Gold 6338", "06-6a-06", revision)[0] for revision in (0xD000404, 0xD000410))
    for number in range(7):
        facts, level = (new, 950) if number < updated else (old, 1000)
        run.measure(f"web{number}", {}, as_found, facts=facts, groups=["web"], rounds=1, level=level)
    return _by_method(run, "web", "as_found")


def other_methods():
    run = Run()
    for tier, (__, facts, __) in list(_tiers().items())[:2]:
        measured_fleet(3, run, tier, facts=facts, groups=[tier], rounds=2)
    for plan in run.find("plan")[:3]:
        plan["boot_method"] = plan["inputs"]["boot_method"] = "kexec"
    return _by_method(run, "db", "process_switch")


def _by_method(run, tier, method):
    for record in run.records:
        if record.get("host", "").startswith(tier):
            record["attempt"] = "first"
            if record["kind"] == "plan":
                record["method"] = method
    return run
