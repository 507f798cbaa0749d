# SPDX-License-Identifier: GPL-3.0-or-later
"""Each host's own measurements, for scripts/figures.js. What is rounded is worded here, as in the other formats."""

import operator
from collections.abc import Hashable, Iterator, Sequence

from ...._model.report import BootEntry, Comparison, Level, Report
from ... import wording
from ...model import grouped
from ...wording import printable
from ..overview import CohortView

_MEASURED = operator.itemgetter("cohort", "workload", "metric")
_WORDED_BY = operator.itemgetter("cohort", "profile", "workload", "metric", "verdict", "confounded_hosts", "better")


class _Results:
    """Ten thousand hosts have far fewer different results, so each is worded once. A host holds their places."""

    def __init__(self) -> None:
        self.worded: list[list[str]] = []
        self._places: dict[Hashable, int] = {}

    def place(self, row: Comparison, subject: str = "") -> int:
        change = row["change_percent"]
        # Only a bare change of performance is worded by its first decimal alone.
        is_bare = row["better"] == "higher" and not row["interval_percent"] and change < 999
        key = (_WORDED_BY(row), subject, round(change, 1) if is_bare else row["name"])
        if key not in self._places:
            interval = wording.interval(row) if row["interval_percent"] else ""
            what = (row["cohort"], row["reference"], row["profile"], row["workload"], subject or wording.subject(row))
            self._places[key] = self._add(*what, wording.movement(row), interval, wording.flagged_verdict(row))
        return self._places[key]

    def place_of_level(self, row: Level) -> int:
        figure = wording.amounts([row["value"]], row["unit"])
        return self._add(row["cohort"], "", "", row["workload"], row["workload"], figure, "", "")

    def _add(self, *texts: str) -> int:
        self.worded.append(list(texts))
        return len(self.worded) - 1


def host_figures(report: Report, views: Sequence[CohortView]) -> dict[str, object]:
    results = _Results()
    of_hosts: dict[str, list[int]] = {name: [] for name in report["hosts"]}
    leads: dict[str, tuple[float, int] | None] = dict.fromkeys(report["hosts"])
    measurement = report["measurement"]["levels"] if report["measurement"] else []
    levels = grouped((row for row in measurement if row["scope"] == "host"), _MEASURED)
    # Backwards, so that a host which is in several cohorts leads with its largest.
    for view in reversed(views):
        comparisons, indexes = view.everything
        for row in [row for row in indexes if len(row["workloads"]) > 1] + comparisons:
            if row["scope"] == "host" and row["primary"]:
                of_hosts[row["name"]].append(results.place(row))
        for row in _leading_results(view):
            leads[row["name"]] = row["change_percent"], results.place(row, wording.index_contents(row))
        for lead in view.leading_levels()[:1]:
            for level in levels[lead["cohort"], lead["workload"], lead["metric"]]:
                leads[level["name"]] = level["value"], results.place_of_level(level)
    columns: dict[tuple[str, ...], int] = {}
    boots = [[_boot(boot, columns) for boot in host["boots"]] for host in report["hosts"].values()]
    texts: dict[str, int] = {}
    return {
        "worded": [[texts.setdefault(text, len(texts)) for text in result] for result in results.worded],
        "texts": [printable(text) for text in texts],
        "results": list(of_hosts.values()),
        "leads": list(leads.values()),
        "columns": [[printable(text) for text in column] for column in columns],
        "boots": boots,
        "cohorts": [_cohort(view) for view in views],
    }


def _boot(boot: BootEntry, columns: dict[tuple[str, ...], int]) -> list[float]:
    """Its number, the place of its cohort, profile and workloads among the columns, and its values."""
    column = columns.setdefault((boot["cohort"], boot["profile"], *boot["values"]), len(columns))
    return [boot["boot"], column, *boot["values"].values()]


def _leading_results(view: CohortView) -> Iterator[Comparison]:
    """Each host's part in the figure that its cohort's card leads with."""
    for contrast in view.headline_contrasts()[:1]:
        yield from (row for row in view.everything.headline(contrast["profile"]) if row["scope"] == "host")


def _cohort(view: CohortView) -> dict[str, object]:
    rows = [row for row in (*view.deciding.comparisons, *view.levels) if row["primary"]]
    return {
        "name": printable(view.cohort["name"]),
        "profiles": [printable(name) for name in view.cohort["profiles"]],
        "period": wording.in_terms_of(view.cohort["method"], "boot"),
        "traits": view.traits(),
        "units": list({printable(row["workload"]): (printable(row["unit"]), row["better"]) for row in rows}.items()),
    }
