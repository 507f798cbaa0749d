# SPDX-License-Identifier: GPL-3.0-or-later
"""The audit's judgement of one host."""

from collections.abc import Iterator
from typing import get_args

from ...module_utils._errors import MitigationError
from .._model.facts import BootFacts, Facts
from .._model.policy import Finding, Policy, PolicyStatus, Verdict
from .actions import REBOOT
from .contradictions import contradictions, without_lapsed_parameters
from .demands import Demand
from .enforce.activation import awaited
from .judge import LINES, finding_for, judge, known_lines
from .situation import HostPolicy, Situation
from .weakening import weakenings

STATUSES: tuple[PolicyStatus, ...] = get_args(PolicyStatus)
FIXABLE: tuple[PolicyStatus, ...] = ("fixable", "drift", "pending_reboot")
ORDER_OF_ACTION: tuple[PolicyStatus, ...] = (*FIXABLE, "not_fixable", "unjudged", "excepted", "compliant")

NOT_COVERED = (
    "No rule of the policy covers this host. Check the rules' hosts, groups and where. To demand nothing of such "
    "hosts on purpose, end the rules with one that has only a name: '- name: every other host'."
)


def evaluate(policy: HostPolicy, facts: Facts, boot: BootFacts | None) -> Verdict:
    """What cannot be judged is a finding too, never an error."""
    host = policy.situation(facts, known_lines(boot))
    listed = [_unjudged(rule, "where", reason) for rule, reason in host.undecided.items()]
    if not host.rules and not host.undecided:
        listed.append(_unjudged("(none)", "coverage", NOT_COVERED))
    try:
        listed += _findings(without_lapsed_parameters(host), boot)
    except MitigationError as error:
        listed.append(_unjudged("(all)", "host", f"The host could not be judged. {error}"))

    ids = {rule["name"]: rule["ids"] for rule in policy.policy["rules"] if "ids" in rule}
    ids = {name: ids[name] for name in (*(rule["name"] for rule in host.rules), *host.undecided) if name in ids}
    for finding in listed:
        if finding["rule"] in ids:
            finding["ids"] = ids[finding["rule"]]
    warnings = [*weakenings(host), *policy.expiry_warnings()]
    if unread := " and of ".join(LINES[name] for name in ("default", "template") if name not in host.lines):
        warnings.append(f"Later boots could not be judged in full: the kernel command line of {unread} is unknown.")
    worst = max((finding["status"] for finding in listed), key=STATUSES.index, default=STATUSES[0])
    return {
        "status": worst,
        "passes": worst in ("compliant", "excepted"),
        "boot_unread": bool(unread),
        "rules": [rule["name"] for rule in host.rules],
        "ids": ids,
        "expiries": list(policy.expiries()),
        "findings": listed,
        "warnings": warnings,
    }


def _findings(host: Situation, boot: BootFacts | None) -> Iterator[Finding]:
    found = judge(host)
    # One sentence for each demand is enough, however many others it collides with.
    disputed: list[Demand] = []
    for contradiction in contradictions(found, host):
        if contradiction.one not in disputed:
            disputed.append(contradiction.one)
            yield _unjudged(contradiction.one.rule, contradiction.one.subject, contradiction.describe())
    needs = awaited(found, host.facts, boot, host.lines["default"]) if boot and "default" in host.lines else {}
    for demand in found:
        if (finding := finding_for(demand, host)) and demand not in disputed:
            installed = [what for what in needs if demand in needs[what]]
            yield _pending(finding, installed[0]) if installed and finding["status"] == "not_fixable" else finding


def _pending(finding: Finding, installed: str) -> Finding:
    reason = f"{finding['reason']} The next boot starts {installed}, which is installed already and may correct that."
    return finding | {"status": "pending_reboot", "reason": reason, "kind": REBOOT.kind, "action": REBOOT.text}


def _unjudged(rule: str, subject: str, reason: str) -> Finding:
    return {"rule": rule, "subject": subject, "status": "unjudged", "reason": reason}


def unmatched_rules(policy: Policy, matched: set[str]) -> list[str]:
    """A standard's rule that selects by facts alone may well be for hardware that this fleet lacks."""
    return [
        f"The policy's rule '{rule['name']}' matches no host in this run. Check its hosts, groups and where."
        for rule in policy["rules"]
        if rule["name"] not in matched and not ("ids" in rule and rule["groups"] == ["all"])
    ]
