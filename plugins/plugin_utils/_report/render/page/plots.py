# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the marks of the page's plots go, in percent of a plot's width. The scale is logarithmic, like the method."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...._model.report import StepResult, Waterfall
from ...._statistics.verdicts import change_percent
from ...analyse.attribution import as_step
from ...analyse.comparisons import logarithm
from ..overview import CohortView

# The roundest first: a tick is kept if it is far enough from those before it.
_TICKS = (0, 100, -50, 1000, -90, 10, -10, 50, 500, 200, 20, -20, -75, 5, -5, 30, -30, 2, -2, 1, -1, 3, -3)
_TICK_SPACING = 15


class Scale:
    def __init__(self, points: Iterable[float], ends: Iterable[float]) -> None:
        """One very wide interval is cut off, so that it does not squeeze all the others together."""
        shown = [-0.012, 0.012, *points]
        reach = max(0.1, (max(shown) - min(shown)) / 2)
        limits = min(shown) - reach, max(shown) + reach
        shown += [min(max(end, limits[0]), limits[1]) for end in ends]
        padding = (max(shown) - min(shown)) * 0.04
        self._low, self._width = min(shown) - padding, max(shown) - min(shown) + 2 * padding

    def place(self, difference: float) -> float:
        return round(min(max(100 * (difference - self._low) / self._width, 0), 100), 2)

    def at(self, percent: float) -> float:
        return self.place(logarithm(percent))

    def percent_at(self, place: float) -> float:
        return change_percent(self._low + self._width * place / 100)

    def stretch(self, one: float, other: float) -> str:
        left, right = sorted((self.place(one), self.place(other)))
        return f"left:{left}%;width:{right - left:.2f}%"

    def between(self, interval: Sequence[float], offset: float = 0.0) -> str:
        return self.stretch(offset + logarithm(interval[0]), offset + logarithm(interval[1]))

    def ticks(self) -> list[tuple[float, str]]:
        kept: list[tuple[float, str]] = []
        for tick in _TICKS:
            place = self.at(tick)
            if not tick or (3 < place < 96 and all(abs(place - other) >= _TICK_SPACING for other, __ in kept)):
                kept.append((place, f"{tick:+}%" if tick else "0"))
        return kept


def interval_scale(view: CohortView) -> Scale:
    """One scale for all the profiles of a cohort, so that their plots compare by eye."""
    rows = [row for row in view.deciding.comparisons + view.deciding.indexes if row["primary"]]
    ends = (end for row in rows for span in (row["interval_percent"], row.get("range_percent")) for end in span or ())
    return Scale((logarithm(row["change_percent"]) for row in rows), map(logarithm, ends))


def spreads(view: CohortView, scale: Scale) -> dict[tuple[str, str, str], list[tuple[int, float]]]:
    """By profile, workload and metric: the places where hosts lie, and how crowded each is, from 0 to 1."""
    changes: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for row in view.everything.comparisons + view.everything.indexes:
        if row["scope"] == "host" and row["primary"]:
            changes[row["profile"], row["workload"], row["metric"]].append(row["change_percent"])
    result = {}
    for key, own in changes.items():
        # The hosts between each place's two edges. Placing each host would take a large fleet far longer.
        own.sort()
        below = [0, *(bisect.bisect(own, scale.percent_at(place + 0.5)) for place in range(100)), len(own)]
        places = {place: end - start for place, (start, end) in enumerate(itertools.pairwise(below)) if end > start}
        most = max(places.values())
        result[key] = [(place, round(hosts / most, 2)) for place, hosts in places.items()]
    return result


def cascade(waterfall: Waterfall) -> tuple[Scale, list[tuple[StepResult, float, float]]]:
    """Each step with where its bar starts and ends."""
    steps, total = waterfall["steps"], waterfall["total"]
    levels = [0.0, *itertools.accumulate(logarithm(step["change_percent"]) for step in steps)]
    bars = list(zip(steps, levels, levels[1:], strict=False))
    bars.append((as_step(total, "All steps"), 0.0, logarithm(total["change_percent"])))
    ends = [start + logarithm(end) for step, start, __ in bars for end in step["interval_percent"] or ()]
    return Scale((end for *__, end in bars), ends), bars
