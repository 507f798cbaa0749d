# SPDX-License-Identifier: GPL-3.0-or-later
"""Tables as plain text, which each format escapes, and those of measurements. findings/ has the others."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._model import report as content
from .. import wording
from ..wording import listing, percent
from . import overview
from .findings.selections import Cell, listed, named, noted

MOST_ROWS = 200
_FIGURES = (
    "Change",
    "95% interval",
    "Cost when on",
    "Share",
    "Figures",
    "Figure",
    "Range of hosts",
    "Drift",
)


class Table(NamedTuple):
    headers: Sequence[str]
    rows: list[list[str]]
    figures: list[bool]
    """Which columns are set flush right."""
    rest: list[list[str]]
    """The rows beyond MOST_ROWS, which only the page has."""

    @property
    def left_out(self) -> int:
        return len(self.rest)

    def __bool__(self) -> bool:
        return bool(self.rows)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[str] = _FIGURES) -> Table:
    """Without the columns that are empty throughout."""
    cells = [[cell if isinstance(cell, str) else "" if cell is None else str(cell) for cell in row] for row in rows]
    kept = [column for column in range(len(headers)) if any(row[column] for row in cells)]
    cells = [[row[column] for column in kept] for row in cells]
    flush = [headers[column] in figures for column in kept]
    return Table([headers[column] for column in kept], cells[:MOST_ROWS], flush, cells[MOST_ROWS:])


def hosts(names: Sequence[str]) -> str:
    return listing(names, 3) if len(names) <= 4 else f"{len(names):,} hosts: {listing(names, 3)}"


def _figures(row: content.Result) -> list[str]:
    return [wording.movement(row), wording.interval(row), wording.flagged_verdict(row)]


def comparisons(rows: Sequence[content.Comparison]) -> Table:
    whole = "cohort" if any(row["scope"] == "host" for row in rows) else ""
    cells = (
        (
            row["name"] if row["scope"] == "host" else whole,
            wording.subject(row),
            wording.values(row),
            *_figures(row),
            wording.cost(row),
        )
        for row in rows
    )
    return table(("Host", "Workload", "Figures", "Change", "95% interval", "Verdict", "In other words"), cells)


def levels(rows: Sequence[content.Level]) -> Table:
    whole = "cohort" if any(row["scope"] == "host" for row in rows) else ""
    cells = (
        (
            row["name"] if row["scope"] == "host" else whole,
            wording.subject(row),
            wording.amounts([row["value"]], row["unit"]),
            wording.amounts(row["range"], row["unit"]) if row["range"] else "",
        )
        for row in rows
    )
    return table(("Host", "Workload", "Figure", "Range of hosts"), cells)


def effects(rows: Sequence[content.Effect]) -> Table:
    cells = (
        (
            wording.subject(row),
            wording.from_to(row["before_value"], row["value"], row["unit"]),
            wording.movement(row),
            wording.interval(row),
            wording.verdict_name(row["verdict"]) + ", confounder" * bool(row["confounded_hosts"]),
            "" if row["drift_percent"] is None else percent(row["drift_percent"], "+"),
        )
        for row in rows
    )
    return table(("Workload", "Figures", "Change", "95% interval", "Verdict", "Drift"), cells)


def altered(update: content.Update) -> Table:
    rows = ((one["subject"], one["before"] or "unreported", one["after"] or "unreported") for one in update["changes"])
    return table(("What", "Was", "Is"), rows)


def cohorts(views: Sequence[overview.CohortView]) -> Table:
    """Every cohort's headline, for a fleet that has too many to read one by one."""
    rows = (
        _headline(view, contrast, row)
        for view in views
        for contrast in view.headline_contrasts()
        for row in view.headline(contrast["profile"])
    )
    return table(("Cohort", "Hosts", "Workload", "Cost", "Change", "Verdict", "Capacity"), rows, ())


def cohort_levels(views: Sequence[overview.CohortView]) -> Table:
    rows = (
        (
            Cell(view.title(), view.cohort["name"]),
            named(view.measured() if row["scope"] == "cohort" else listed(row["name"], [row["name"]])),
            Cell(wording.subject(row), ", ".join(view.traits())),
            wording.amounts([row["value"]], row["unit"]),
            row["range"] and wording.amounts(row["range"], row["unit"]),
        )
        for view in views
        for row in view.leading_levels()
    )
    return table(("Cohort", "Hosts", "Workload", "Figure", "Range of hosts"), rows)


def _headline(view: overview.CohortView, contrast: content.Answer, row: content.Comparison) -> list[str]:
    is_pooled, sample = row["scope"] == "cohort", len(view.cohort["hosts"])
    about = [f"{sample:,} measured"] * (is_pooled and sample < len(view.hosts)) + view.traits()
    capacity = contrast["capacity"] if is_pooled else None
    return [
        Cell(view.title(), view.cohort["name"]),
        named(view.selection() if is_pooled else listed(row["name"], [row["name"]]), ", ".join(about)),
        Cell(_measured_by(row), wording.in_figures(view.deciding.behind(row))),
        Cell(percent(row["cost_percent"] or 0), f"to run {row['cost_of']}") if wording.cost(row) else "",
        Cell(wording.movement(row), f"95% interval {wording.interval(row)}" if row["interval_percent"] else ""),
        Cell(wording.flagged_verdict(row), f"{row['profile']} against {row['reference']}{_cause(row)}"),
        _in_hosts(capacity) if capacity and capacity["established"] else "",
    ]


def _measured_by(row: content.Comparison) -> str:
    return wording.index_contents(row) if "workloads" in row else wording.subject(row)


def _cause(row: content.Comparison) -> str:
    return f": the {row['withheld']} may explain it" if "withheld" in row else ""


def _in_hosts(capacity: content.Capacity) -> Cell:
    decimals = 2 if capacity["interval_hosts"][1] < 10 else 1
    hosts, low, high = (f"{number:,.{decimals}f}" for number in (capacity["hosts"], *capacity["interval_hosts"]))
    return Cell(f"{hosts} hosts", f"{low} to {high}")


def periods(cohort: content.CohortEntry) -> Table:
    rows = []
    for number, period in enumerate(cohort["periods"], 1):
        when = " to ".join(overview.as_time(time) for time in (period["start"], period["end"]) if time)
        for side in period["sides"]:
            hosts = noted(f"In period {number} of the crossover, it served on {side['profile']}.", side["hosts"])
            shares = (share and percent(share) for share in (side["share_percent"], side["share_per_host_percent"]))
            rows.append((Cell(f"Period {number}", when), side["profile"], named(hosts), *shares))
    headers = ("Share of the traffic", "For each host")
    return table(("Period", "Profile", "Hosts", *headers), rows, headers)


def state_changes(changes: Sequence[content.StateChange], reference: str, profile: str) -> Table:
    rows = ((one["name"], one["reference"] or "not reported", one["profile"] or "not reported") for one in changes)
    return table(("Status", f"Under {reference}", f"Under {profile}"), rows)


def counters(cohort: content.CohortEntry) -> Table:
    profiles = list(cohort["profiles"])
    rows = (
        (one["workload"], one["counter"], *(wording.quantity(one["values"].get(profile)) for profile in profiles))
        for one in cohort["counters"]
    )
    return table(("Workload", "Counter", *profiles), rows, profiles)


def confounders(cohort: content.CohortEntry) -> Table:
    rows = (
        (one["text"], ", ".join(one["workloads"] or ["all"]), named(listed(one["text"], one["hosts"])))
        for one in cohort["confounders"]
    )
    return table(("Confounder", "Workloads", "Hosts"), rows)


def steps(attribution: content.Attribution) -> Table:
    rows = []
    for step in attribution["steps"]:
        opens = "; ".join(map(vulnerability, step["opens"])) or "nothing that the kernel reports"
        rows.append((step["step"], step["profile"], opens))
    return table(("Step", "Profile", "Opens"), rows)


def vulnerability(one: content.Protection) -> str:
    return one["title"] + (f" ({', '.join(one['cves'])})" if one["cves"] else "")


def share(step: content.StepResult) -> str:
    return "" if step["share_percent"] is None else f"{round(step['share_percent'])}%"


def step_cost(step: content.Result) -> str:
    """What having a step on costs, as a share of the performance with it off."""
    return percent(step["cost_percent"]) if step["verdict"] == "faster" and step["cost_percent"] is not None else ""


def waterfall(one: content.Waterfall) -> Table:
    total = one["total"]
    rows = [
        (step["step"], wording.values(step, total["unit"]), *_figures(step), step_cost(step), share(step))
        for step in one["steps"]
    ]
    headers = ("Step turned off", "Figures", "Change", "95% interval", "Verdict", "Cost when on", "Share")
    return table(headers, [*rows, ("All steps", wording.values(total), *_figures(total), step_cost(total), "")])


def passed_over(recommendation: content.Recommendation) -> Table:
    return table(("Passed over", "Why"), ((one["profile"], one["reason"]) for one in recommendation["passed_over"]))
