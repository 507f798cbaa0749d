# SPDX-License-Identifier: GPL-3.0-or-later
"""The figures of hosts that were measured as they were found. Each host has one, so none has an interval."""

from collections.abc import Iterator, Sequence

from ...._model.report import FoundState, Level, Measurement, Scope
from ...._statistics.estimates import FEWEST_COHORT_HOSTS, mean
from ...model import Cohort, Metric, Series, by_hosts, collected
from ..comparisons import significant, typical


def measurement(cohorts: Sequence[Cohort]) -> Measurement | None:
    found = [cohort for cohort in cohorts if cohort.method == "as_found"]
    if not found:
        return None
    return {
        "states": by_hosts(_state(cohort, series) for cohort in found for series in cohort.members),
        "levels": [level for cohort in found for level in _levels(cohort)],
    }


def _state(cohort: Cohort, series: Series) -> FoundState:
    """A guest's microcode counts here: whatever it is worth, a host on which it changed is no control."""
    facts, observed = series.facts, series.observed.get(cohort.reference)
    versions = {"microcode": facts["microcode"]["running"], "kernel": facts["kernel"]["release"]} if facts else {}
    state = {name: text for name, text in versions.items() if text} | (observed.state if observed else {})
    return {"cohort": cohort.name, "state": state, "hosts": [series.host]}


def _levels(cohort: Cohort) -> Iterator[Level]:
    scores: dict[Metric, list[tuple[Series, float]]] = {}
    for series in cohort.members:
        # Merged runs of one host may share a boot, so they make one figure and no replicates.
        for metric, own in collected(item for boot in series.boots for item in boot.scores.items()).items():
            scores.setdefault(metric, []).append((series, mean(own)))
    for metric, of_hosts in scores.items():
        if len(of_hosts) >= FEWEST_COHORT_HOSTS:
            yield _level("cohort", cohort.name, cohort, metric, of_hosts)
        yield from (_level("host", one[0].host, cohort, metric, [one]) for one in of_hosts)


def _level(scope: Scope, name: str, cohort: Cohort, metric: Metric, scores: list[tuple[Series, float]]) -> Level:
    values = [metric.value(score) for __, score in scores]
    return {
        "scope": scope,
        "name": name,
        "cohort": cohort.name,
        "workload": metric.workload,
        "metric": metric.name,
        "unit": metric.unit,
        "better": metric.better,
        "primary": metric.primary,
        "category": metric.category,
        "emulated": cohort.emulated,
        "confounded_hosts": sum(_is_confounded(series, metric.workload) for series, __ in scores),
        "value": typical(values),
        "range": [significant(min(values)), significant(max(values))] if scope == "cohort" else None,
    }


def _is_confounded(series: Series, workload: str) -> bool:
    return any(workload in (one["workloads"] or [workload]) for one in series.confounders)
