# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's demands with the exceptions applied, and the finding for each."""

from .._model.facts import BootFacts
from .._model.policy import Finding, PolicyStatus
from . import actions, demands
from .advisories.demands import required_advisories
from .demands import Demand
from .exceptions import apply_exceptions, forbidding_rule
from .situation import Situation
from .tokens import difference

LINES = {"next_boot": "the next boot", "default": "the default boot entry", "template": "the next kernel update"}


def known_lines(boot: BootFacts | None) -> dict[str, str]:
    return {name: line for name in LINES if boot and isinstance(line := boot["lines"].get(name), str)}


def judge(host: Situation, start: str | None = None) -> list[Demand]:
    """`start` is the line that enforcement would edit, where that is not the default line as it stands."""
    found = []
    for rule in host.rules:
        found += [*demands.forbidden(rule, host), *demands.required(rule, host), *required_advisories(rule, host)]
        if rule["smt"]:
            found += demands.smt_off(rule, host)
        if rule["microcode"]:
            found.append(demands.microcode(rule, host))
    apply_exceptions(found, host)
    _drop_forbidden_edits(found, host)
    line = host.lines.get("default", host.running_line) if start is None else start
    parameters = list(demands.parameters(host, edited(line, found, host)))
    apply_exceptions(parameters, host)
    return found + parameters


def edited(line: str, found: list[Demand], host: Situation) -> str:
    for demand in found:
        if demand.edit and not demand.exception:
            line = demand.edit.apply(line, host.catalogue)
    return line


def finding_for(demand: Demand, host: Situation) -> Finding | None:
    """None where the host meets the demand now and in later boots."""
    status: PolicyStatus
    broken = [name for name, line in host.lines.items() if demand.changes(line, host.catalogue)]
    ready = bool(host.lines.keys() & {"next_boot", "default"}) and set(broken) <= {"template"}
    if demand.problem and not demand.judged:
        status, reason = "unjudged", demand.problem
    elif demand.problem and demand.edit is None:
        status, reason = "not_fixable", demand.problem
    elif demand.problem and not ready:
        status, reason = "fixable", demand.problem
    elif demand.problem and demand.needs_reboot:
        status, reason = "pending_reboot", f"{demand.problem} The next boot corrects that."
    elif demand.edit and broken:
        line = host.lines[broken[0]]
        added, removed = difference(line, demand.edit.apply(line, host.catalogue))
        fault = f"have {' '.join(removed)}" if removed else f"lack {' '.join(added)}"
        status, reason = "drift", f"The kernel command line of {LINES[broken[0]]} would {fault}."
    else:
        return None
    reason = f"The rule {demand.wording}. {reason}"
    if exception := demand.exception or demand.tolerated_by:
        approval = f"Excepted until {exception['expires']}, approved by {exception['approved_by']}"
        status, reason = "excepted", f"{reason} {approval}: {exception['reason']}"
    finding: Finding = {"rule": demand.rule, "subject": demand.subject, "status": status, "reason": reason}
    if status != "excepted":
        finding["kind"], finding["action"] = _action(demand, status, [host.lines[name] for name in broken], host)
    return finding


def _action(demand: Demand, status: PolicyStatus, broken_lines: list[str], host: Situation) -> actions.Action:
    if status == "pending_reboot":
        return actions.REBOOT
    if demand.edit and status != "unjudged":
        for line in (*broken_lines, host.running_line):
            if any(changes := difference(line, demand.edit.apply(line, host.catalogue))):
                return actions.editing(*changes)
    return demand.action or (actions.NOT_JUDGED if status == "unjudged" else actions.NO_REMEDY)


def _drop_forbidden_edits(found: list[Demand], host: Situation) -> None:
    """A state that only a forbidden parameter would reach cannot be reached by enforcement."""
    for demand in found:
        if not demand.edit or demand.kind == "smt":
            continue
        for token in demand.edit.add:
            if objector := forbidding_rule(token, host):
                if demand.problem:
                    demand.problem += f" The rule '{objector}' forbids {token}."
                demand.edit = None
