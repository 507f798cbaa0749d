# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's findings with the exceptions applied, and the status of each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

from ...module_utils._errors import MitigationError
from . import findings, mechanisms
from .effects import lowering
from .findings import Finding, Situation
from .scope import Waiver
from .tokens import covers, difference, provides

LINES = {"next_boot": "The next boot", "default": "The default entry", "template": "The next kernel update"}


def known_lines(boot: Mapping[str, Any] | None) -> dict[str, str]:
    lines = boot["lines"] if boot else {}
    return {name: lines[name] for name in LINES if lines.get(name) is not None}


def judge(host: Situation, exceptions: list[Waiver], start: str | None = None) -> list[Finding]:
    """`start` is the line that enforcement would edit, where that is not the default line as it stands."""
    found = []
    for rule in host.rules:
        found += [*findings.forbidden(rule, host), *findings.required(rule, host)]
        if rule["smt"]:
            found.append(findings.smt_off(rule, host))
        if minimum := findings.minimum_microcode(rule, host.facts):
            found.append(findings.microcode(rule, minimum, host))
    _excuse(found, exceptions, host)
    _withhold_forbidden_cures(found, exceptions, host)
    line = host.lines.get("default", host.running_line) if start is None else start
    parameters = list(findings.parameters(host, mended(line, found, host)))
    _excuse(parameters, exceptions, host)
    return found + parameters


def mended(line: str, found: Iterable[Finding], host: Situation) -> str:
    for finding in found:
        if finding.edit and not finding.exception:
            line = finding.edit.apply(line, host.catalogue)
    return line


def verdict(finding: Finding, host: Situation) -> tuple[str, str]:
    """The status, and the reason for it."""
    edit = finding.edit
    broken = [name for name, line in host.lines.items() if edit and edit.changes(line, host.catalogue)]
    ready = bool(host.lines.keys() & {"next_boot", "default"}) and set(broken) <= {"template"}
    if finding.problem and edit is None:
        status, reason = "not_fixable", finding.problem
    elif finding.problem and not ready:
        status, reason = "fixable", finding.problem
    elif finding.problem and finding.needs_reboot:
        status, reason = "pending_reboot", f"{finding.problem} The next boot mends that."
    elif edit and broken:
        line = host.lines[broken[0]]
        added, removed = difference(line, edit.apply(line, host.catalogue))
        fault = f"bring {' '.join(removed)}" if removed else f"lack {' '.join(added)}"
        status, reason = "drift", f"{LINES[broken[0]]} would {fault}."
    else:
        return "compliant", ""
    reason = f"The rule {finding.demand}. {reason}"
    if exception := finding.exception:
        approval = f"Excepted until {exception['expires']}, approved by {exception['approved_by']}"
        return "excepted", f"{reason} {approval}: {exception['reason']}"
    return status, reason


def _excuse(found: list[Finding], exceptions: list[Waiver], host: Situation) -> None:
    for finding in found:
        finding.exception = next((waiver for waiver in exceptions if _excuses(waiver, finding, host)), None)


def _excuses(exception: Waiver, finding: Finding, host: Situation) -> bool:
    allowed = [token for token in finding.culprits if _allows(exception, token, host)]
    if finding.rule in exception["rules"] or (allowed and _account_for(allowed, finding, host)):
        return True
    if finding.kind != "parameter":
        return finding.kind != "forbid" and finding.subject in exception["allow"]
    # An exception that lets a rule set a risky parameter must not also excuse the host from having it.
    token = finding.subject
    contested = any(covers(pattern, token, host.catalogue) for rule in host.rules for pattern in rule["forbid"])
    return _allows(exception, token, host) and not contested and not host.opened_by(token)


def _account_for(allowed: list[str], finding: Finding, host: Situation) -> bool:
    """Allowing a parameter allows the state that it causes, and no worse one that has another cause."""
    if finding.kind != "state":
        return True
    name = finding.subject
    state = host.facts["vulnerabilities"][name]["state"]
    if state == "unknown":
        return False
    if any(token in allowed for boot in host.boots for token in lowering(boot, name, "partial")):
        return True
    return state != "vulnerable" and set(finding.culprits) <= set(allowed)


def _allows(exception: Waiver, token: str, host: Situation) -> bool:
    """By name, or because it opens nothing but allowed vulnerabilities. A part does not stand for a whole token."""
    allowed, reported = exception["allow"], host.facts["vulnerabilities"]
    for word in allowed:
        bare = "=" not in word and word not in reported and word == token.partition("=")[0]
        if bare or (word not in reported and provides(token, word, host.catalogue)):
            return True
    opened = host.opened_by(token)
    exposed = [name for name in opened if reported[name]["state"] != "not_affected"] or opened
    return bool(exposed) and set(exposed) <= set(allowed)


def _withhold_forbidden_cures(found: list[Finding], exceptions: list[Waiver], host: Situation) -> None:
    """A state that only a forbidden parameter would reach is beyond parameters."""
    for finding in found:
        for token in finding.edit.add if finding.edit and finding.kind != "smt" else ():
            if objector := _forbidder(token, exceptions, host):
                if finding.problem:
                    finding.problem += f" The rule '{objector}' forbids {token}."
                finding.edit = None


def _forbidder(token: str, exceptions: list[Waiver], host: Situation) -> str | None:
    for rule in host.rules:
        forbids = any(covers(pattern, token, host.catalogue) for pattern in rule["forbid"])
        if forbids and not any(
            rule["name"] in waiver["rules"] or _allows(waiver, token, host) for waiver in exceptions
        ):
            return str(rule["name"])
    return None


def refuse_contradictions(name: str, found: list[Finding], exceptions: list[Waiver], host: Situation) -> None:
    standing = [finding for finding in found if not finding.exception]

    def refuse(one: Finding, rule: str, demand: str) -> MitigationError:
        return MitigationError(
            f"The policy contradicts itself on {name}: rule '{one.rule}' {one.demand}, but rule '{rule}' {demand}. "
            "Narrow one of them, or add an exception or renew an expired one."
        )

    setters = [finding for finding in standing if finding.kind == "parameter"]
    for finding in standing:
        edit = finding.edit
        against = edit.remove if edit and finding.kind != "parameter" else finding.culprits
        for setter in setters if edit or finding.kind == "parameter" else ():
            stronger = edit and any(provides(token, setter.subject, host.catalogue) for token in edit.add)
            if any(provides(old, setter.subject, host.catalogue) for old in against) and not stronger:
                raise refuse(setter, finding.rule, finding.demand)
        if finding.kind == "smt" and edit and edit.add and (objector := _forbidder("nosmt", exceptions, host)):
            raise refuse(finding, objector, "forbids nosmt")
    rules = {rule["name"]: rule for rule in host.rules}
    for one, other in combinations([finding for finding in standing if finding.kind == "mechanism"], 2):
        if one.subject == other.subject:
            first, second = (rules[finding.rule]["require"][one.subject]["mechanism"] for finding in (one, other))
            if all(mechanisms.exclude_each_other(one.subject, a, b) for a in first for b in second):
                raise refuse(one, other.rule, other.demand)
