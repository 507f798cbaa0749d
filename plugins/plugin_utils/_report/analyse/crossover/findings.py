# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares profiles across hosts that were measured at the same times.

One host's own difference holds whatever else changed between the periods, so there are findings only for the cohort.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._model.records import Category
from ...._model.report import Contrast, Details
from ...._statistics import verdicts
from ...._statistics.estimates import Estimate, mean
from ...._statistics.periods import Cell, period_estimate
from ...model import INDEXES, SHARE_FOR_INDEX, Cohort, Finding, Metric, ScoredBoot, collected, grouped, overall

_Table = list[dict[Cell, float]]
"""Each host's one number for each period."""


class _Figures(NamedTuple):
    scores: _Table
    loads: _Table
    """The logarithms of the traffic behind the scores, where that is known."""


def crossover_findings(cohort: Cohort, contrast: Contrast, margin: float) -> Iterator[Finding]:
    boots = [boot for series in cohort.members for boot in series.boots]
    metrics = dict.fromkeys(metric for boot in boots for metric in boot.runs)
    for metric in metrics:
        figures = _figures(cohort, [metric])
        if finding := _finding(contrast, metric, figures, margin):
            level = _reference_level(figures.scores, contrast, finding.estimate.difference)
            finding.details["reference_value"] = metric.value(level)
            finding.details["profile_value"] = metric.value(level + finding.estimate.difference)
            yield finding
    for category in INDEXES:
        voters = _voters(boots, category)
        if voters and (finding := _finding(contrast, overall(category), _figures(cohort, voters), margin)):
            workloads = [metric.workload for metric in voters]
            planned = {metric.workload for metric in metrics if metric.category == category}
            finding.details["workloads"], finding.details["left_out"] = workloads, sorted(planned.difference(workloads))
            yield finding


def _voters(boots: list[ScoredBoot], category: Category) -> list[Metric]:
    scored = [[one for one in boot.scores if one.primary and one.category == category] for boot in boots]
    fewest = SHARE_FOR_INDEX * sum(map(bool, scored))
    return [metric for metric, count in Counter(one for own in scored for one in own).items() if count >= fewest]


def _figures(cohort: Cohort, metrics: Sequence[Metric]) -> _Figures:
    """Of one metric, or the index of several."""
    tools = list(grouped(metrics, lambda metric: metric.tool).values())
    scores, loads = [], []
    for series in cohort.members:
        boots = [boot for boot in series.boots if all(metric in boot.scores for metric in metrics)]
        scores.append(collected((Cell(boot.window, boot.profile), boot.index_score(tools)) for boot in boots))
        rates = ((boot, rate) for boot in boots for metric in metrics if (rate := boot.traffic.get(metric.workload)))
        loads.append(collected((Cell(boot.window, boot.profile), math.log(rate)) for boot, rate in rates))
    return _Figures(_paired(scores), _paired(loads))


def _paired(hosts: list[dict[Cell, list[float]]]) -> _Table:
    """A host with a single period shows only its own level."""
    return [{cell: mean(own[cell]) for cell in sorted(own)} for own in hosts if len(own) > 1]


def _finding(contrast: Contrast, metric: Metric, figures: _Figures, margin: float) -> Finding | None:
    sides = contrast["reference"], contrast["profile"]
    by_profile = [collected((cell.profile, score) for cell, score in host.items()) for host in figures.scores]
    if not (both := [host for host in by_profile if host.keys() >= {*sides}]):
        return None
    details: Details = {"hosts": len(figures.scores)}
    estimate = period_estimate(figures.scores, *sides)
    if estimate is None:
        plain = mean([mean(host[sides[1]]) - mean(host[sides[0]]) for host in both])
        return Finding(contrast, metric, Estimate(plain), {**details, "withheld": "period"})
    if load := period_estimate(figures.loads, *sides):
        details["load_change_percent"] = verdicts.rounded_change(load.difference)
        if not verdicts.withstands(estimate, load.difference, margin, contrast["relation"] == "less_protected"):
            return Finding(contrast, metric, Estimate(estimate.difference), {**details, "withheld": "load"})
    return Finding(contrast, metric, estimate, details)


def _reference_level(scores: _Table, contrast: Contrast, difference: float) -> float:
    """Over the same hosts and periods as the profile's, though each side served only some of them."""
    gains = {contrast["reference"]: 0.0, contrast["profile"]: difference}
    return mean([score - gains[cell.profile] for own in scores for cell, score in own.items() if cell.profile in gains])
