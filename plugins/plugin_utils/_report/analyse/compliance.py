# SPDX-License-Identifier: GPL-3.0-or-later
"""Policy checks and enforced changes, with like hosts as one row."""

from collections.abc import Sequence
from typing import get_args

from ....module_utils import _cmdline
from ..._model.policy import Finding, PolicyStatus, Verdict
from ..._model.records import ChangeRecord
from ..._model.report import ChangeEntry, Compliance, ExpiryEntry, PolicyFinding, Remark, RuleEntry
from ..._policy import actions
from ..._policy.evaluate import FIXABLE, ORDER_OF_ACTION
from ..model import Host, by_hosts
from .actions import KINDS, Need, in_order_of_action

POLICY_STATUSES: tuple[PolicyStatus, ...] = get_args(PolicyStatus)[::-1]
"""The worst first."""


def policy_section(hosts: Sequence[Host]) -> Compliance | None:
    if not any(host.policy_given for host in hosts):
        return None
    checked = [(host.name, host.policy) for host in hosts if host.policy]
    findings: list[PolicyFinding] = [
        {**one, "hosts": [name]}
        for name, verdict in checked
        for one in verdict["findings"]
        if one["status"] != "compliant"
    ]
    findings = sorted(
        by_hosts(findings), key=lambda one: (ORDER_OF_ACTION.index(one["status"]), KINDS.index(_action(one).kind))
    )
    standing = [one for one in findings if one["status"] != "excepted"]
    expiries: list[ExpiryEntry] = [
        {**one, "hosts": [name]} for name, verdict in checked for one in verdict.get("expiries", ())
    ]
    warnings: list[Remark] = [{"text": text, "hosts": [name]} for name, one in checked for text in one["warnings"]]
    return {
        "statuses": {status: sum(one["status"] == status for __, one in checked) for status in POLICY_STATUSES},
        "failing": [name for name, verdict in checked if not verdict["passes"]],
        "unchecked": [host.name for host in hosts if not host.policy],
        "boot_unread": [name for name, verdict in checked if verdict["boot_unread"]],
        "fixable": sorted({name for one in findings if one["status"] in FIXABLE for name in one["hosts"]}),
        "actions": in_order_of_action(Need(_action(one), one["subject"], one["hosts"]) for one in standing),
        "findings": findings,
        "rules": _rules(checked),
        "expiries": sorted(by_hosts(expiries), key=lambda one: one["expires"]),
        "warnings": by_hosts(warnings),
    }


def _action(finding: Finding) -> actions.Action:
    if "action" in finding:
        return actions.Action(finding["kind"], finding["action"])
    if finding["status"] in FIXABLE:
        # Release 1.0.0 stored no action.
        return actions.Action("parameter", "enforce the policy")
    return actions.NOT_JUDGED if finding["status"] == "unjudged" else actions.Action("none", "read the findings")


def _rules(checked: list[tuple[str, Verdict]]) -> list[RuleEntry]:
    """Those that have ids. A finding that belongs to none of the policy's rules leaves all of them unjudged."""
    rules: dict[tuple[str, ...], RuleEntry] = {}
    for host, verdict in checked:
        for name, ids in (verdict.get("ids") or {}).items():
            rule = rules.setdefault((name, *ids), RuleEntry(name=name, ids=ids, passing=[], excepted=[], failing=[]))
            statuses = {one["status"] for one in verdict["findings"] if one["rule"] in (name, "(all)", None)}
            rule["failing" if statuses - {"excepted"} else "excepted" if statuses else "passing"].append(host)
    return list(rules.values())


def change_entry(host: str, record: ChangeRecord) -> ChangeEntry:
    """Like hosts differ in root= and other parameters of their own, but not in what was added and removed."""
    before, after = _cmdline.split(record["before"] or ""), _cmdline.split(record["after"] or "")
    known = record["before"] is not None and record["after"] is not None
    return {
        "action": record["action"],
        "result": record["result"],
        "added": [token for token in after if known and token not in before],
        "removed": [token for token in before if known and token not in after],
        "reason": record["reason"] or None,
        "hosts": [host],
    }
