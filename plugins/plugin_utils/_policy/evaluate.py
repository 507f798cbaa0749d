# SPDX-License-Identifier: GPL-3.0-or-later
"""The audit's judgement of one host."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._kernel.catalogue import Catalogue
from .findings import Situation, cpu_signature, minimum_microcode
from .judge import judge, known_lines, refuse_contradictions, verdict
from .scope import Facts, Policy, addresses, exceptions_in_force, expiry_warnings, matching_rules

# From best to worst. A host has the worst status among its findings.
STATUSES = ("compliant", "excepted", "pending_reboot", "drift", "fixable", "not_fixable")


def evaluate(
    policy: Policy,
    host: str,
    groups: Sequence[str],
    facts: Facts,
    boot: Mapping[str, Any] | None,
    catalogue: Catalogue,
    today: datetime.date | str,
) -> dict[str, Any]:
    """Lists only the findings that are not compliant."""
    situation = Situation(facts, known_lines(boot), matching_rules(policy, host, groups, facts), catalogue)
    exceptions = exceptions_in_force(policy, host, groups, today)
    found = judge(situation, exceptions)
    refuse_contradictions(host, found, exceptions, situation)
    listed = []
    for finding in found:
        status, reason = verdict(finding, situation)
        if status != "compliant":
            listed.append({"rule": finding.rule, "subject": finding.subject, "status": status, "reason": reason})
    worst = max((finding["status"] for finding in listed), key=STATUSES.index, default="compliant")
    return {
        "status": worst,
        "passes": worst in ("compliant", "excepted"),
        "rules": [rule["name"] for rule in situation.rules],
        "findings": listed,
        "warnings": [
            *expiry_warnings(policy, host, groups, today),
            *_blind_spots(situation),
            *_unselectable(policy, host, groups, situation),
        ],
    }


def unmatched_rules(policy: Policy, matched_names: Iterable[str]) -> list[str]:
    matched = set(matched_names)
    return [
        f"The policy's rule '{rule['name']}' matches no host in this run. Check its hosts, groups and where."
        for rule in policy["rules"]
        if rule["name"] not in matched
    ]


def _blind_spots(host: Situation) -> Iterator[str]:
    if not host.rules:
        yield "No rule of the policy applies to this host."
    elif unread := [name for name in ("default", "template") if name not in host.lines]:
        yield f"Drift could not be judged in full: the boot configuration's {' and '.join(unread)} line is unknown."
    for rule in host.rules:
        if rule["microcode"] and not minimum_microcode(rule, host.facts):
            cpu = cpu_signature(host.facts) or host.facts["cpu"]["model_name"]
            yield f"The rule '{rule['name']}' has no minimum microcode for the CPU {cpu}, so that was not judged."
        if rule["smt"] and host.facts["virtual"]["guest"]:
            yield f"The rule '{rule['name']}' requires SMT off, but a guest cannot see its hypervisor's SMT."


def _unselectable(policy: Policy, name: str, groups: Sequence[str], host: Situation) -> Iterator[str]:
    for rule in policy["rules"] if not host.facts["cpu"]["vendor"] else ():
        if "cpu." in rule.get("where", "") and rule not in host.rules and addresses(rule, name, groups):
            yield f"The rule '{rule['name']}' selects by CPU, and this host's is unknown, so it was not applied."
