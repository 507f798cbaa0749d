# SPDX-License-Identifier: GPL-3.0-or-later
"""junit.xml, which CI systems show as tests: hosts, the policy, changes, costs and the budget."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from ..._model.left import in_words
from ..._model.records import ChangeResult, Status
from ..._model.report import Report
from .. import wording
from ..analyse.exposure import ANSWERS
from ..model import grouped
from ..wording import printable
from .overview import CohortView

_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_HOST_OUTCOMES: dict[Status, str] = {"failed": "failure", "unreachable": "error", "skipped": "skipped"}
_CHANGE_OUTCOMES: dict[ChangeResult, str] = {"reverted": "failure", "unknown": "failure", "held": "skipped"}


class _Case(NamedTuple):
    suite: str
    name: str
    outcome: str | None
    """failure, error, skipped, or None for a pass."""
    text: str


def junit_xml(report: Report, views: Sequence[CohortView]) -> str:
    cases = [
        *_hosts(report),
        *_policy(report),
        *_rules(report),
        *_changes(report),
        *_cve(report),
        *_costs(views),
        *_budget(report),
    ]
    root = ElementTree.Element("testsuites", _totals("specfleet.mitigations", cases))
    for name, own in grouped(cases, lambda case: case.suite).items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(name, own))
        for case in own:
            element = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(case.name))
            text = printable(case.text)
            if case.outcome:
                ElementTree.SubElement(element, case.outcome, message=text.partition("\n")[0]).text = text
            elif text:
                ElementTree.SubElement(element, "system-out").text = text
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _totals(name: str, cases: Sequence[_Case]) -> dict[str, str]:
    counts = {key: str(sum(case.outcome == outcome for case in cases)) for key, outcome in _COUNTERS.items()}
    return {"name": name, "tests": str(len(cases)), **counts}


def _hosts(report: Report) -> Iterator[_Case]:
    for name, host in report["hosts"].items():
        outcome, text = _HOST_OUTCOMES.get(host["status"]), host["reason"] or ""
        if host["restored"] is False:
            outcome, text = "failure", f"{text} It is not verified back on its default boot.".strip()
        if host["left"]:
            outcome, text = "failure", f"{text} It is left {in_words(host['left'])}.".strip()
        yield _Case("hosts", name, outcome, text)


def _policy(report: Report) -> Iterator[_Case]:
    if not (policy := report["policy"]):
        return
    lines: dict[str, list[str]] = {}
    for one in policy["findings"]:
        rule = wording.rule(f", rule '{one['rule']}'", one.get("ids", ())) if one["rule"] else ""
        for name in one["hosts"]:
            lines.setdefault(name, []).append(f"{wording.words(one['status'])}{rule}: {one['reason']}")
    for warning in policy["warnings"]:
        for name in warning["hosts"]:
            lines.setdefault(name, []).append(warning["text"])
    failing = set(policy["failing"])
    for name, host in report["hosts"].items():
        outcome = "failure" if name in failing else None if host["policy"] else "error"
        summary = host["policy"] or f"It could not be judged. {host['reason'] or ''}".strip()
        yield _Case("policy", name, outcome, "\n".join(lines.get(name) or [summary]))


def _rules(report: Report) -> Iterator[_Case]:
    for rule in report["policy"]["rules"] if report["policy"] else ():
        outcome = "failure" if rule["failing"] else "skipped" if rule["excepted"] else None
        lists = {"Failing": rule["failing"], "Excepted": rule["excepted"]}
        lines = [f"{what}: {', '.join(hosts)}" for what, hosts in lists.items() if hosts]
        lines.append(f"Passing: {wording.count(len(rule['passing']), 'host')}")
        yield _Case("rules", wording.rule(rule["name"], rule["ids"]), outcome, "\n".join(lines))


def _changes(report: Report) -> Iterator[_Case]:
    for change in report["changes"]:
        for host in change["hosts"]:
            name = f"{host}: {wording.change(change)}"
            yield _Case("changes", name, _CHANGE_OUTCOMES.get(change["result"]), change["reason"] or "")


def _cve(report: Report) -> Iterator[_Case]:
    for cve in report["cves"]:
        for answer in ANSWERS:
            for host in cve[answer]:
                yield _Case("cve", f"{host}: {cve['id']}", None if answer == "safe" else "failure", answer)


def _costs(views: Sequence[CohortView]) -> Iterator[_Case]:
    for view in views:
        for contrast in view.cohort["contrasts"]:
            for row in view.rows(contrast["profile"]):
                name = f"{row['name']}: {row['profile']} against {row['reference']}, {wording.subject(row)}"
                what = row["metric"] if row["better"] == "lower" else "Performance"
                text = (
                    f"{what} {wording.movement(row)} against {row['reference']}, "
                    f"95% interval {wording.interval(row)}: {wording.verdict(row)}."
                )
                text += f" {wording.values(row)}." if "workloads" not in row else ""
                if reason := wording.why_withheld(row):
                    text = f"No verdict. {reason}"
                text += f" {wording.how_measured(view.cohort)}".rstrip()
                text += " A confounder was flagged." if row["confounded_hosts"] else ""
                text += f" {wording.EMULATED}" if row["emulated"] else ""
                yield _Case("costs", name, "skipped" if reason else None, text)


def _budget(report: Report) -> Iterator[_Case]:
    budget = report["budget"]
    if budget["percent"] is not None:
        outcome = "failure" if budget["breaches"] else "skipped" if budget["unproven"] else None
        text = "\n".join(budget["breaches"] + budget["unproven"])
        yield _Case("budget", f"No application's cost is over {budget['percent']:g}%", outcome, text)
