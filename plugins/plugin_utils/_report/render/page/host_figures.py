# SPDX-License-Identifier: GPL-3.0-or-later
"""Each host's own measurements, for scripts/figures.js. What is rounded is worded here, as in the other formats."""

from collections.abc import Hashable, Iterator, Sequence
from typing import TypeVar

from ...._model.report import Comparison, Level, Report
from ... import wording
from ...wording import printable
from ..overview import CohortView

Item = TypeVar("Item", bound=Hashable)


def host_figures(report: Report, views: Sequence[CohortView]) -> dict[str, object]:
    """A fleet repeats its texts, so rows hold their places in `texts` and `kinds`."""
    places = {name: place for place, name in enumerate(report["hosts"])}
    texts: dict[str, int] = {}
    kinds: dict[tuple[str, ...], int] = {}
    columns: dict[tuple[str, ...], int] = {}
    results: list[list[object]] = [[] for __ in places]
    leads: list[list[object] | None] = [None] * len(places)

    def result(row: Comparison, subject: str) -> list[object]:
        kind = _place(kinds, (row["cohort"], row["reference"], row["profile"], row["workload"], subject))
        interval = wording.interval(row) if row["interval_percent"] else ""
        return [kind, _place(texts, wording.movement(row)), interval, _place(texts, wording.flagged_verdict(row))]

    # Backwards, so that a host which is in several cohorts leads with its largest.
    for view in reversed(views):
        comparisons, indexes = view.everything
        for row in [row for row in indexes if len(row["workloads"]) > 1] + comparisons:
            if row["scope"] == "host" and row["primary"]:
                results[places[row["name"]]].append(result(row, wording.subject(row)))
        for row in _leading_results(view):
            leads[places[row["name"]]] = [row["change_percent"], *result(row, wording.index_contents(row))]
        for level in _leading_levels(report, view):
            kind = _place(kinds, (level["cohort"], "", "", level["workload"], level["workload"]))
            figure = _place(texts, wording.amounts([level["value"]], level["unit"]))
            leads[places[level["name"]]] = [level["value"], kind, figure, "", _place(texts, "")]
    boots = [
        [
            [one["boot"], _place(columns, (one["cohort"], one["profile"], *one["values"])), *one["values"].values()]
            for one in host["boots"]
        ]
        for host in report["hosts"].values()
    ]
    return {
        "texts": [printable(text) for text in texts],
        "kinds": [[printable(text) for text in kind] for kind in kinds],
        "columns": [[printable(text) for text in column] for column in columns],
        "cohorts": [_cohort(view) for view in views],
        "leads": leads,
        "results": results,
        "boots": boots,
    }


def _place(known: dict[Item, int], item: Item) -> int:
    return known.setdefault(item, len(known))


def _leading_results(view: CohortView) -> Iterator[Comparison]:
    """Each host's part in the figure that its cohort's card leads with."""
    for contrast in view.headline_contrasts()[:1]:
        yield from (row for row in view.everything.headline(contrast["profile"]) if row["scope"] == "host")


def _leading_levels(report: Report, view: CohortView) -> list[Level]:
    if not (view.leading_levels() and report["measurement"]):
        return []
    lead = view.leading_levels()[0]
    wanted = ("host", lead["cohort"], lead["workload"], lead["metric"])
    levels = report["measurement"]["levels"]
    return [row for row in levels if (row["scope"], row["cohort"], row["workload"], row["metric"]) == wanted]


def _cohort(view: CohortView) -> dict[str, object]:
    rows = [row for row in (*view.deciding.comparisons, *view.levels) if row["primary"]]
    return {
        "name": printable(view.cohort["name"]),
        "profiles": [printable(name) for name in view.cohort["profiles"]],
        "period": wording.in_terms_of(view.cohort["method"], "boot"),
        "traits": view.traits(),
        "units": list({printable(row["workload"]): (printable(row["unit"]), row["better"]) for row in rows}.items()),
    }
