# SPDX-License-Identifier: GPL-3.0-or-later
"""The summary for a terminal or a job's output. It fits one screen, so detail gives way as the fleet grows."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._model.report import Answer, Comparison, Report
from .. import wording
from ..model import collected
from ..wording import count, one_line
from . import measured, overview, tables
from .findings import statements
from .overview import CohortView

WIDTH = 100
HEIGHT = 40
_SMALL_FLEET = 12
_WIDEST_CELL = 46
_FIGURES = "Figures"


class _Detail(NamedTuple):
    cohorts: int
    profiles: int
    rows: int
    """Of one comparison table."""
    items: int
    """Of each list, such as the failed hosts."""
    host_deltas: bool
    prose: bool


_DETAILS = (
    _Detail(4, 4, 30, 12, True, True),
    _Detail(4, 4, 30, 4, True, False),
    _Detail(4, 4, 12, 2, True, False),
    _Detail(4, 4, 4, 3, True, False),
    _Detail(4, 3, 2, 2, True, False),
    _Detail(4, 3, 4, 3, False, False),
    _Detail(4, 2, 2, 2, False, False),
    _Detail(2, 2, 2, 2, False, False),
    _Detail(2, 1, 2, 1, False, False),
    _Detail(1, 1, 2, 1, False, False),
)


def summary(report: Report) -> str:
    views = overview.cohort_views(report)
    if measured.updates(report):
        compared = {update["cohort"] for update in measured.updates(report)}
        views = [view for view in views if view.cohort["name"] not in compared or view.cohort["confounders"]]
    top = _wrap(f"{overview.title(report)}. {overview.fleet(report)}.")
    for statement in statements.for_summary(report):
        top += _wrap(statement.text, "! " if statement.tone in ("bad", "warn") else "  ")
    lists = _lists(report)
    for detail in _DETAILS:
        lines = [
            *top,
            *_updates(report, detail),
            *_cohorts(views, detail),
            *(line for one in lists for line in _list(*one, detail)),
        ]
        if len(lines) <= HEIGHT:
            break
    else:
        lines[HEIGHT - 1 :] = ["... and more in the report."]
    return "\n".join(line.rstrip() for line in lines)


def _wrap(text: str, lead: str = "", most: int = 3) -> list[str]:
    indent = " " * len(lead)
    return textwrap.wrap(
        one_line(text[: WIDTH * 10]),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        max_lines=most,
        placeholder=" ...",
        break_on_hyphens=False,
    )


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def _more(total: int, shown: int, noun: str) -> list[str]:
    return [f"  ... and {count(total - shown, 'more ' + noun)} in the report."] if total > shown else []


def _table(table: tables.Table, most: int) -> list[str]:
    rows = [[_cut(one_line(cell), _WIDEST_CELL) for cell in row] for row in (table.headers, *table.rows[:most])]
    widths, flush = [max(map(len, column)) for column in zip(*rows, strict=True)], list(table.figures)
    below = [""] * len(rows)
    while sum(widths) + 2 * len(widths) > WIDTH:
        if rows[0][len(widths) - 1] == "In other words":
            widths.pop()
        elif _FIGURES in rows[0]:
            # Half a figure is worse than none, so they move below their rows.
            column = rows[0].index(_FIGURES)
            below = ["", *[row.pop(column) for row in rows][1:]]
            del widths[column], flush[column]
        elif max(widths) <= 18:
            widths.pop()
        else:
            widths[widths.index(max(widths))] -= 1
    lines = []
    for row, figures in zip(rows, below, strict=True):
        cells = zip(row, widths, flush, strict=False)
        lines.append("".join(f"  {_cut(cell, width):{'>' if right else '<'}{width}}" for cell, width, right in cells))
        lines += [f"      {figures}"] if figures else []
    return lines + _more(len(table.rows) + table.left_out, most, "row")


def _updates(report: Report, detail: _Detail) -> Iterator[str]:
    updates = measured.updates(report)
    for update in updates[: detail.cohorts]:
        yield ""
        yield from _wrap(f"{measured.what_changed(update)} (+ is faster):", most=2)
        yield from _table(tables.effects([one for one in update["effects"] if one["primary"]]), detail.rows)
    yield from _more(len(updates), detail.cohorts, "group")


def _cohorts(views: Sequence[CohortView], detail: _Detail) -> Iterator[str]:
    small = sum(len(view.cohort["hosts"]) for view in views) <= _SMALL_FLEET
    for view in views[: detail.cohorts]:
        cohort, contrasts = view.cohort, view.headline_contrasts()
        yield ""
        sampled = f" ({len(cohort['hosts']):,} of {cohort['size']:,} hosts)" if cohort["size"] > 2 else ""
        yield from _wrap(cohort["name"] + sampled)
        if cohort["emulated"]:
            yield f"! {wording.EMULATED}"
        yield from _wrap(wording.how_measured(cohort), "  ")
        if view.levels:
            yield from _table(
                tables.levels([row for row in view.levels if row["primary"] or detail.prose]), detail.rows
            )
        for contrast in contrasts[: detail.profiles]:
            yield from _contrast(view, contrast, detail, small)
        yield from _more(len(contrasts), detail.profiles, "profile")
        for confounder in cohort["confounders"][: min(detail.items, 2) if detail.host_deltas else 0]:
            yield from _wrap(f"Confounder on {tables.hosts(confounder['hosts'])}: {confounder['text']}", "! ", 2)
        if not contrasts:
            yield from _wrap(" ".join(cohort["notes"]), "  ")
        yield from _wrap(view.largest_step(), "  ")
        has_application = any(row["category"] == "application" for row in view.deciding.indexes)
        if view.levels or (contrasts and not detail.prose and not has_application):
            # The run's last line has the command for that.
            yield from _wrap(view.recommendation["reason"].replace(wording.NO_ADVICE["as_found"], ""), "  ")
        if view.recommendation["profile"]:
            yield from _wrap(f"{view.recommendation['reason']} See recommended-policy.yml.", "  ")
    yield from _more(len(views), detail.cohorts, "cohort")


def _contrast(view: CohortView, contrast: Answer, detail: _Detail, small: bool) -> Iterator[str]:
    """The answer, what it costs in protection, and then the figures behind it."""
    profile, is_live = contrast["profile"], view.cohort["design"] == "crossover"
    rows = [row for row in view.rows(profile) if row["primary"]]
    # A crossover's figure cannot be read without its verdict's reason, and the traffic that each side had.
    sentences = contrast["answer"] if detail.prose or is_live or not rows else []
    for sentence in sentences:
        yield from _wrap(sentence, "  ", 4)
    yield from _wrap(contrast["protection"], "  ", 2)
    if len(rows) > detail.rows:
        rows.sort(key=lambda row: ("workloads" not in row, -abs(row["change_percent"])))
    if rows and not (sentences and _is_all_in_the_answer(rows)):
        yield from _wrap(f"Performance of {profile} against {contrast['reference']} (+ is faster):", "  ")
        yield from _table(tables.comparisons(rows), detail.rows)
    if rows and small and detail.host_deltas and rows[0]["scope"] == "cohort":
        yield from _host_deltas(view, profile)


def _is_all_in_the_answer(rows: Sequence[Comparison]) -> bool:
    row, *others = rows
    return not (others or row["confounded_hosts"]) and (row["scope"], row["better"]) == ("cohort", "higher")


def _host_deltas(view: CohortView, profile: str) -> list[str]:
    rows = view.host_rows(profile)
    columns = list(dict.fromkeys(map(wording.subject, rows)))
    if len(columns) <= 1:
        changes = ", ".join(f"{row['name']} {wording.movement(row)}" for row in rows)
        return _wrap(changes and f"By host: {changes}", "  ", _SMALL_FLEET)
    by_host = collected((row["name"], (wording.subject(row), wording.movement(row))) for row in rows)
    cells = ([host, *(dict(own).get(column, "-") for column in columns)] for host, own in by_host.items())
    headers = [column.replace("overall, ", "") for column in columns]
    return _table(tables.table(("Host", *headers), cells, headers), _SMALL_FLEET)


def _exposures(report: Report) -> list[tuple[str, str, str, list[str]]]:
    """Each with its state, remedy and hosts. Only those of the CVEs that were asked for, if any were."""
    rows = [
        (one["name"], finding["state"], (finding["remedy"] or finding)["text"], hosts)
        for one, finding, hosts in overview.open_findings(report)
    ] + [
        (one["name"], finding["state"], f"{finding['text']} To do: {finding['action']}.", finding["hosts"])
        for one, finding in overview.open_advisories(report)
    ]
    if not report["cves"]:
        return [*rows]
    # A status file can have a hole that is not the CVE's.
    unsafe = collected(
        (name, host)
        for question, cve in zip(report["exposure"]["asked"], report["cves"], strict=True)
        for name in question["vulnerabilities"]
        for host in cve["exposed"] + cve["unknown"]
    )
    return [
        (name, state, text, left)
        for name, state, text, hosts in rows
        if (left := sorted({*hosts} & {*unsafe.get(name, ())}))
    ]


def _last_playbook(report: Report) -> str | None:
    return report["runs"][-1]["playbook"] if report["runs"] else None


def _lists(report: Report) -> list[tuple[str, list[str]]]:
    def line(hosts: list[str], what: str, reason: str | None) -> str:
        return f"{what} ({tables.hosts(hosts)})" + (f": {reason}" if reason else "")

    findings = report["policy"]["findings"] if report["policy"] else []
    is_audit = not (overview.is_experiment(report) or _last_playbook(report) in ("rollback", "restore"))
    exposures = _exposures(report) if is_audit and not report["policy"] else []
    is_general = report["policy"] or (is_audit and not report["cves"])
    failing = report["policy"]["failing"] if report["policy"] else []
    outcomes = [one for one in overview.without_result(report) if not one[1].startswith(wording.PLANNED_ONLY)]
    changes = [one for one in report["changes"] if one["result"] != "unchanged"]
    readiness = report["readiness"]["groups"] if report["readiness"] and report["policy"] else []
    lists = {
        "Hosts without a result": [line(hosts, status, why) for status, why, hosts in outcomes if status != "audited"],
        "Outcomes": [f"{tables.hosts(hosts)}: {why}" for status, why, hosts in outcomes if status == "audited"],
        "Changes": [line(one["hosts"], wording.change(one), one["reason"]) for one in changes],
        "To do": [
            f"{wording.action(one)} ({wording.listing(one['hosts'], 3)}), for {wording.listing(one['subjects'], 3)}"
            for one in (overview.actions(report) if is_general else ())
        ],
        "Not ready for enforcement": [
            line(one["hosts"], wording.words(one["status"]), " ".join(one["obstacles"]))
            for one in readiness
            if one["status"] in overview.REFUSED and not set(one["hosts"]).isdisjoint(failing)
        ],
        "Policy findings": [
            line(one["hosts"], f"{wording.words(one['status'])}, {one['subject']}", one["reason"]) for one in findings
        ],
        "Exposures": [line(hosts, f"{name} {state}", text) for name, state, text, hosts in exposures],
        "Left out": [
            line(one["hosts"], f"{wording.PROBLEM_NAMES[one['kind']]} {one['subject']}", one["reason"])
            for one in report["problems"]
        ],
        "Warnings": report["warnings"],
    }
    return [(heading, items) for heading, items in lists.items() if items]


def _list(heading: str, items: list[str], detail: _Detail) -> list[str]:
    shown = items[: detail.items]
    note = f" ({len(shown)} of {len(items):,}; the rest are in the report)" if len(shown) < len(items) else ""
    return ["", f"{heading}{note}:", *(line for item in shown for line in _wrap(item, "- ", 4 if detail.prose else 2))]
