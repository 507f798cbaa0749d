# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares profiles on each host of a cohort and across it, for every metric and for the overall indexes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..._model.records import Category, Relation
from ..._model.report import Comparison, Contrast, Details, Movement, Scope, SpeedVerdict
from ..._statistics import verdicts
from ..._statistics.estimates import FEWEST_COHORT_HOSTS, Estimate, cohort_estimate, host_estimate, mean, printed_step
from ..model import INDEXES, SHARE_FOR_INDEX, Cohort, Finding, Metric, Series, collected, grouped, overall
from .crossover.findings import crossover_findings

ONE_SIDED: tuple[Relation, ...] = ("less_protected", "more_protected")


class Results(NamedTuple):
    comparisons: list[Comparison]
    indexes: list[Comparison]

    def deciding(self) -> Results:
        """The cohort's own estimates, or its hosts' where it has too few hosts for any."""
        return Results(_deciding(self.comparisons), _deciding(self.indexes))

    def applications(self, profile: str) -> list[Comparison]:
        """The index that decisions rest on. Unlike real work, a microbenchmark is mostly what a mitigation slows."""
        return [row for row in self.indexes if row["profile"] == profile and row["metric"] == "application"]

    def behind(self, row: Comparison) -> list[Comparison]:
        """Every metric of the row's workload. An index has them only if it is of a single one."""
        workloads = row.get("workloads", [row["workload"]])
        same = (one for one in self.comparisons if (one["name"], one["profile"]) == (row["name"], row["profile"]))
        return [one for one in same if one["scope"] == row["scope"] and [one["workload"]] == workloads]

    def headline(self, profile: str) -> list[Comparison]:
        """The index that speaks for a profile: that of the applications, or failing those, of the microbenchmarks."""
        return self.applications(profile) or [row for row in self.indexes if row["profile"] == profile]


def _deciding(rows: list[Comparison]) -> list[Comparison]:
    kept = []
    for same in grouped(rows, lambda row: (row["profile"], row["workload"], row["metric"])).values():
        kept += same if len(same) < FEWEST_COHORT_HOSTS else [row for row in same if row["scope"] == "cohort"]
    return kept


class _Pair:
    """One host's boots under the two profiles of a contrast."""

    def __init__(self, series: Series, contrast: Contrast) -> None:
        self.series = series
        self.contrast = contrast
        self.sides = [
            [boot for boot in series.boots if boot.profile == side and boot.scores]
            for side in (contrast["reference"], contrast["profile"])
        ]
        self.boots = self.sides[0] + self.sides[1]
        self.metrics = dict.fromkeys(metric for boot in self.boots for metric in boot.runs)
        self.voters = [
            metric for metric in self.metrics if metric.primary and all(metric in boot.scores for boot in self.boots)
        ]

    def measure(self, metric: Metric) -> Finding | None:
        points = [[(boot.number, boot.scores[metric]) for boot in side if metric in boot.scores] for side in self.sides]
        if not all(points):
            return None
        details: Details = {
            "reference_value": metric.value(mean([score for __, score in points[0]])),
            "profile_value": metric.value(mean([score for __, score in points[1]])),
            "boots": [len(points[0]), len(points[1])],
        }
        return Finding(self.contrast, metric, host_estimate(points[0], points[1], self._step([metric])), details)

    def index(self, category: Category, voters: Sequence[Metric]) -> Finding:
        tools = list(grouped(voters, lambda metric: metric.tool).values())
        points = [[(boot.number, boot.index_score(tools)) for boot in side] for side in self.sides]
        estimate = host_estimate(points[0], points[1], self._step(voters) / math.sqrt(len(voters)))
        workloads = [metric.workload for metric in voters]
        planned = {metric.workload for metric in self.metrics if metric.category == category}
        details: Details = {"workloads": workloads, "left_out": sorted(planned.difference(workloads))}
        return Finding(self.contrast, overall(category), estimate, details)

    def _step(self, metrics: Iterable[Metric]) -> float:
        if min(map(len, self.sides)) < 2:
            return 0.0
        return min(
            printed_step([value for boot in self.boots for value in boot.runs.get(metric, ()) if value is not None])
            for metric in metrics
        )


def compare(cohort: Cohort, contrasts: Sequence[Contrast], margin_percent: float) -> Results:
    by_host: dict[str, list[Finding]] = {series.host: [] for series in cohort.members}
    pooled: list[Finding] = []
    for contrast in contrasts:
        if cohort.design == "crossover":
            pooled += crossover_findings(cohort, contrast, margin_percent)
            continue
        pairs = [pair for series in cohort.members if all((pair := _Pair(series, contrast)).sides)]
        measured = [(pair, finding) for pair in pairs for metric in pair.metrics if (finding := pair.measure(metric))]
        for pair, finding in measured:
            by_host[pair.series.host].append(finding)
        alike = list(collected((finding.metric, finding) for __, finding in measured).values())
        alike += [_index_votes(pairs, category, by_host) for category in INDEXES]
        pooled += [_across_hosts(findings) for findings in alike if len(findings) >= FEWEST_COHORT_HOSTS]
    rows = _judge(pooled, "cohort", cohort.name, cohort, cohort.members, margin_percent)
    for series in cohort.members:
        rows += _judge(by_host[series.host], "host", series.host, cohort, [series], margin_percent)
    return Results([row for row in rows if "workloads" not in row], [row for row in rows if "workloads" in row])


def _index_votes(pairs: list[_Pair], category: Category, by_host: dict[str, list[Finding]]) -> list[Finding]:
    """Add each host's own index to `by_host`, and return the hosts' indexes over the workloads that they share."""
    counts = Counter(metric for pair in pairs for metric in pair.voters if metric.category == category)
    shared = [metric for metric, count in counts.items() if count >= SHARE_FOR_INDEX * len(pairs)]
    votes = []
    for pair in pairs:
        voters = [metric for metric in pair.voters if metric.category == category]
        if not voters:
            continue
        own = pair.index(category, voters)
        by_host[pair.series.host].append(own)
        if shared and set(voters).issuperset(shared):
            votes.append(own if len(voters) == len(shared) else pair.index(category, shared))
    return votes


def _across_hosts(findings: list[Finding]) -> Finding:
    differences = [finding.estimate.difference for finding in findings]
    first = findings[0]
    details: Details = {"hosts": len(findings), "range_percent": percentages((min(differences), max(differences)))}
    if "workloads" in first.details:
        left_out = {workload for finding in findings for workload in finding.details["left_out"]}
        details["workloads"], details["left_out"] = first.details["workloads"], sorted(left_out)
    else:
        for key in ("reference_value", "profile_value"):
            details[key] = typical([finding.details[key] for finding in findings])
    return Finding(first.contrast, first.metric, cohort_estimate(differences), details)


def _judge(
    findings: list[Finding], scope: Scope, name: str, cohort: Cohort, members: list[Series], margin: float
) -> list[Comparison]:
    confounders = [one for series in members for one in series.confounders]
    # Their hosts by workload, where None stands for all.
    confounded = collected((label, one["hosts"][0]) for one in confounders for label in one["workloads"] or (None,))
    rows: dict[int, Comparison] = {}
    families = grouped(enumerate(findings), lambda entry: (entry[1].metric.primary, "workloads" in entry[1].details))
    for family in families.values():
        probabilities = [finding.estimate.probability() for __, finding in family]
        for (place, finding), p, q in zip(family, probabilities, verdicts.adjusted(probabilities), strict=True):
            contrast, metric, estimate, details = finding
            workloads = (None, *details.get("workloads", [metric.workload])) if confounded else ()
            reference_pays = contrast["relation"] == "less_protected"
            verdict = "withheld" if "withheld" in details else verdicts.verdict(estimate, q, margin, reference_pays)
            payer, cost, cost_interval = _cost(finding, verdict)
            rows[place] = {
                "scope": scope,
                "name": name,
                "reference": contrast["reference"],
                "profile": contrast["profile"],
                "workload": metric.workload,
                "metric": metric.name,
                "primary": metric.primary,
                **change(estimate),
                "verdict": verdict,
                "cost_of": payer,
                "cost_percent": cost,
                "cost_interval_percent": cost_interval,
                "p_value": None if p is None else significant(p),
                "q_value": None if q is None else significant(q),
                "degrees_of_freedom": estimate.degrees,
                "cohort": cohort.name,
                "category": metric.category,
                "unit": metric.unit,
                "better": metric.better,
                "aa_check": contrast["relation"] == "identical",
                "emulated": cohort.emulated,
                "confounded_hosts": len({host for workload in workloads for host in confounded.get(workload, ())}),
                **details,
            }
            for key in ("reference_value", "profile_value"):
                if key in details:
                    rows[place][key] = significant(details[key])
    return [rows[place] for place in range(len(rows))]


def _cost(finding: Finding, verdict: SpeedVerdict) -> tuple[str | None, float | None, list[float] | None]:
    """Which profile pays, how much, and the interval of that."""
    contrast, estimate = finding.contrast, finding.estimate
    if contrast["relation"] == "identical":
        return None, None, None
    reference_pays = contrast["relation"] == "less_protected"
    if contrast["relation"] not in ONE_SIDED and verdict != "costs_under_margin":
        # Where neither side is the more protected one, the cost is that of the slower.
        reference_pays = estimate.difference > 0
    sign = 1 if reference_pays else -1
    costs = [round(verdicts.cost_percent(sign * end), 4) for end in (estimate.difference, *(estimate.interval() or ()))]
    return contrast["reference" if reference_pays else "profile"], costs[0], sorted(costs[1:]) or None


def change(estimate: Estimate) -> Movement:
    point, *interval = percentages((estimate.difference, *(estimate.interval() or ())))
    return {"change_percent": point, "interval_percent": interval or None}


def percentages(differences: Iterable[float]) -> list[float]:
    return [round(verdicts.change_percent(difference), 4) + 0.0 for difference in differences]


def logarithm(percent: float) -> float:
    """The difference in score behind a percentage of the report, which rounding may have taken to -100."""
    return math.log1p(max(percent, -99.9999) / 100)


def typical(values: Sequence[float]) -> float:
    """The geometric mean, which goes with differences on the log scale."""
    return significant(math.exp(mean([math.log(value) for value in values])))


def significant(value: float) -> float:
    return float(f"{value:.6g}")
