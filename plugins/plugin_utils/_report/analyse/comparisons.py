# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares profiles on each host of a cohort and across it, for every metric and for the overall indexes."""

from __future__ import annotations

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..._model.records import Category, Relation
from ..._model.report import Comparison, Contrast, Details, Movement, Scope, SpeedVerdict
from ..._statistics import verdicts
from ..._statistics.estimates import FEWEST_COHORT_HOSTS, Estimate, cohort_estimate, host_estimate, mean, printed_step
from ..model import INDEXES, SHARE_FOR_INDEX, Cohort, Finding, Metric, ScoredBoot, Series, collected, grouped, overall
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
    for same in grouped(rows, operator.itemgetter("profile", "workload", "metric")).values():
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
        everywhere = set(self.metrics).intersection(*(boot.scores for boot in self.boots))
        self.voters = [metric for metric in self.metrics if metric.primary and metric in everywhere]
        self.is_replicated = min(map(len, self.sides)) > 1

    def measure(self) -> Iterator[Finding]:
        """Each metric that has a score on both sides."""
        references, profiles = map(_by_metric, self.sides)
        for metric in self.metrics:
            if (reference := references.get(metric)) and (profile := profiles.get(metric)):
                details: Details = {
                    "reference_value": metric.value(mean(reference.values())),
                    "profile_value": metric.value(mean(profile.values())),
                    "boots": [len(reference), len(profile)],
                }
                yield Finding(self.contrast, metric, host_estimate(reference, profile, self._step([metric])), details)

    def index(self, category: Category, voters: Sequence[Metric]) -> Finding:
        tools = list(grouped(voters, lambda metric: metric.tool).values())
        reference, profile = ({boot.number: boot.index_score(tools) for boot in side} for side in self.sides)
        estimate = host_estimate(reference, profile, self._step(voters) / math.sqrt(len(voters)))
        workloads = [metric.workload for metric in voters]
        planned = {metric.workload for metric in self.metrics if metric.category == category}
        details: Details = {"workloads": workloads, "left_out": sorted(planned.difference(workloads))}
        return Finding(self.contrast, overall(category), estimate, details)

    def _step(self, metrics: Iterable[Metric]) -> float:
        if not self.is_replicated:
            return 0.0
        return min(
            printed_step([value for boot in self.boots for value in boot.runs.get(metric, ()) if value])
            for metric in metrics
        )


def _by_metric(boots: list[ScoredBoot]) -> dict[Metric, dict[int, float]]:
    scores: dict[Metric, dict[int, float]] = defaultdict(dict)
    for boot in boots:
        for metric, score in boot.scores.items():
            scores[metric][boot.number] = score
    return scores


def compare(cohort: Cohort, contrasts: Sequence[Contrast], margin_percent: float) -> Results:
    by_host: dict[str, list[Finding]] = {series.host: [] for series in cohort.members}
    pooled: list[Finding] = []
    for contrast in contrasts:
        if cohort.design == "crossover":
            pooled += crossover_findings(cohort, contrast, margin_percent)
            continue
        pairs = [pair for series in cohort.members if all((pair := _Pair(series, contrast)).sides)]
        measured = [(pair, finding) for pair in pairs for finding in pair.measure()]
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
    probabilities, emulated = [finding.estimate.probability() for finding in findings], cohort.emulated
    rows = []
    for finding, p, q in zip(findings, probabilities, _q_values(findings, probabilities), strict=True):
        contrast, metric, estimate, details = finding
        reference_pays = contrast["relation"] == "less_protected"
        verdict = "withheld" if "withheld" in details else verdicts.verdict(estimate, q, margin, reference_pays)
        payer, cost, cost_interval = _cost(finding, verdict)
        interval = estimate.interval()
        row: Comparison = {
            "scope": scope,
            "name": name,
            "reference": contrast["reference"],
            "profile": contrast["profile"],
            "workload": metric.workload,
            "metric": metric.name,
            "primary": metric.primary,
            "change_percent": verdicts.rounded_change(estimate.difference),
            "interval_percent": percentages(interval) if interval else None,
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
            "emulated": emulated,
            "confounded_hosts": _confounded_hosts(finding, confounded) if confounded else 0,
            **details,
        }
        if "reference_value" in row:
            row["reference_value"] = significant(row["reference_value"])
            row["profile_value"] = significant(row["profile_value"])
        rows.append(row)
    return rows


def _q_values(findings: list[Finding], probabilities: list[float | None]) -> list[float | None]:
    """Primary metrics, the others and the indexes are each adjusted apart."""
    q_values: list[float | None] = [None] * len(findings)
    tested = [place for place, probability in enumerate(probabilities) if probability is not None]
    families = grouped(tested, lambda place: (findings[place].metric.primary, "workloads" in findings[place].details))
    for places in families.values():
        for place, q_value in zip(places, verdicts.adjusted([probabilities[one] for one in places]), strict=True):
            q_values[place] = q_value
    return q_values


def _confounded_hosts(finding: Finding, confounded: dict[str | None, list[str]]) -> int:
    workloads = (None, *finding.details.get("workloads", [finding.metric.workload]))
    return len({host for workload in workloads for host in confounded.get(workload, ())})


def _cost(finding: Finding, verdict: SpeedVerdict) -> tuple[str | None, float | None, list[float] | None]:
    """Which profile pays, how much, and the interval of that."""
    contrast, estimate = finding.contrast, finding.estimate
    if contrast["relation"] == "identical":
        return None, None, None
    reference_pays = contrast["relation"] == "less_protected"
    if contrast["relation"] not in ONE_SIDED and verdict != "costs_under_margin":
        # Where neither side is the more protected one, the cost is that of the slower.
        reference_pays = estimate.difference > 0
    sign, interval = 1 if reference_pays else -1, estimate.interval()
    ends = sorted(round(verdicts.cost_percent(sign * end), 4) for end in interval) if interval else None
    payer = contrast["reference" if reference_pays else "profile"]
    return payer, round(verdicts.cost_percent(sign * estimate.difference), 4), ends


def change(estimate: Estimate) -> Movement:
    point, *interval = percentages((estimate.difference, *(estimate.interval() or ())))
    return {"change_percent": point, "interval_percent": interval or None}


def percentages(differences: Iterable[float]) -> list[float]:
    return list(map(verdicts.rounded_change, differences))


def logarithm(percent: float) -> float:
    """The difference in score behind a percentage of the report, which rounding may have taken to -100."""
    return math.log1p(max(percent, -99.9999) / 100)


def typical(values: Sequence[float]) -> float:
    """The geometric mean, which goes with differences on the log scale."""
    return significant(math.exp(mean([math.log(value) for value in values])))


def significant(value: float) -> float:
    return float(f"{value:.6g}")
