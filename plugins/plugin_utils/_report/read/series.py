# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns one host's boot and measurement records into scored boots. A boot is dropped only for a recorded cause."""

import functools
import math
import operator
from array import array
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._model.records import BootRecord, MeasurementRecord, period_of
from ..._model.report import Problem, ProblemKind
from ..._statistics.estimates import FEWEST_RUNS, boot_score, mean
from ..analyse.confounders import Period, find_confounders
from ..model import Metric, Observed, ScoredBoot, Series, grouped
from ..wording import in_terms_of

_KEPT_OUTPUT = 4000
_NO_TRAFFIC = "The host served no traffic in one period, so it has no figure for it."
_IS_PRIMARY = operator.itemgetter("primary")
_shared_metric = functools.lru_cache(maxsize=4096)(Metric)


def read_boots(
    series: Series, boots: list[BootRecord], measurements: list[MeasurementRecord], share: Callable[[Any], Any]
) -> list[Problem]:
    """Fill in the series, and return what had to be left out."""
    problems: list[Problem] = []
    by_period = grouped(measurements, period_of)
    periods = [
        Period(boot, {record["workload"]: record for record in by_period.get(period_of(boot), ())})
        for boot in _accepted(series, boots, problems)
    ]
    dropped = _flag_confounders(series, periods, problems)
    periods = [period for period in periods if (period.boot["boot"], None) not in dropped]
    for profile, own in grouped((period.boot for period in periods), lambda boot: boot["profile"]).items():
        if own[0].get("state"):
            series.observed[profile] = _observed(own, share)
    counters: dict[tuple[str, str, str], list[float]] = {}
    for period in periods:
        boot = ScoredBoot(period.boot["boot"], period.boot["profile"], {}, window=period.boot.get("window", ""))
        for workload, record in period.measurements.items():
            if error := record.get("error"):
                problems.append(problem(series.host, "failed_workload", workload, error, record.get("output")))
            elif "traffic" in record and not 0 < record["traffic"] < math.inf:
                problems.append(problem(series.host, "failed_workload", workload, _NO_TRAFFIC))
            elif (boot.number, workload) not in dropped:
                _add_runs(boot, record)
                if version := record.get("tool_version"):
                    series.tool_versions[workload] = version
                for name, value in _numbers(record["counters"]) if record.get("counters") else ():
                    counters.setdefault((workload, name, boot.profile), []).append(value)
        if boot.runs:
            series.boots.append(boot)
    series.tool_versions = share(series.tool_versions)
    series.counters = {key: mean(values) for key, values in counters.items()}
    return problems + _score(series.host, series.boots)


def problem(host: str, kind: ProblemKind, subject: str, reason: str, output: str | None = None) -> Problem:
    kept = str(output)[-_KEPT_OUTPUT:] if output else None
    return {"kind": kind, "subject": subject, "reason": reason, "output": kept, "hosts": [host]}


def _accepted(series: Series, records: list[BootRecord], problems: list[Problem]) -> list[BootRecord]:
    # An imported boot may last for several periods.
    places = {(record["boot"], "" if series.facts else period_of(record)): record for record in records}
    boots = sorted(places.values(), key=lambda boot: boot["boot"])
    usual = {
        profile: max(own, key=own.count)
        for profile, same in grouped(boots, lambda boot: boot["profile"]).items()
        if (own := [boot.get("state") for boot in same if not boot.get("rejected")])
    }
    accepted = []
    for boot in boots:
        reason = boot.get("rejected")
        if not reason and boot.get("state") != usual[boot["profile"]]:
            reason = f"Boot {boot['boot']} had another mitigation state than the other boots of this profile."
        if reason:
            problems.append(problem(series.host, "rejected_boot", boot["profile"], reason))
        else:
            accepted.append(boot)
    return accepted


def _observed(boots: list[BootRecord], share: Callable[[Any], Any]) -> Observed:
    judged = all(boot.get("objections") is not None for boot in boots)
    objections = sorted({text for boot in boots for text in boot.get("objections") or ()})
    kernel = condition.get("kernel") if (condition := boots[0].get("condition")) else None
    state, exposure = share(boots[0]["state"]), share(boots[0].get("exposure") or {})
    return Observed(state, exposure, kernel, objections if judged or objections else None)


def _flag_confounders(series: Series, periods: list[Period], problems: list[Problem]) -> set[tuple[int, str | None]]:
    """The measurements that must go, as boot number and workload; None stands for every workload."""
    dropped: set[tuple[int, str | None]] = set()
    profiles = {boot["boot"]: boot["profile"] for boot, __ in periods}
    for found, workloads, numbers in find_confounders(periods, series.plan["profiles"]) if series.facts else ():
        text = in_terms_of(series.plan["method"], found)
        series.confounders.append({"text": text, "workloads": workloads, "hosts": [series.host]})
        for number in numbers:
            dropped.update((number, workload) for workload in workloads or (None,))
            problems.append(problem(series.host, "rejected_boot", profiles[number], text))
    return dropped


def _add_runs(boot: ScoredBoot, measurement: MeasurementRecord) -> None:
    workload = measurement["workload"]
    tool, category = measurement.get("tool") or workload, measurement.get("category") or "application"
    if "traffic" in measurement:
        boot.traffic[workload] = measurement["traffic"]
    if "served" in measurement:
        boot.served = measurement["served"]
    for one in sorted(measurement["metrics"], key=_IS_PRIMARY, reverse=True):
        unit, primary = one.get("unit") or "", bool(one["primary"])
        values = [value if value is not None and 0 < value < math.inf else 0 for value in one["values"]]
        metric = _shared_metric(workload, one["name"], unit, one["better"], primary, tool, category)
        # A million separate numbers would lie all over the memory, and slow every pass through them.
        boot.runs[metric] = array("d", values or [0])


def _numbers(counters: Mapping[str, object]) -> Iterator[tuple[str, float]]:
    for name, value in counters.items():
        if isinstance(value, dict):
            yield from _numbers(value)
        elif isinstance(value, int | float) and math.isfinite(value):
            yield name, value


def _score(host: str, boots: list[ScoredBoot]) -> list[Problem]:
    """A boot needs three valid runs, unless no boot was given that many."""
    most_runs: dict[Metric, int] = {}
    problems = []
    for boot in boots:
        for metric, values in boot.runs.items():
            score = boot_score(values, metric.better)
            if score is None:
                if metric not in most_runs:
                    most_runs[metric] = max(len(other.runs.get(metric, ())) for other in boots)
                score = boot_score(values, metric.better, min(FEWEST_RUNS, most_runs[metric]))
            if score is not None:
                boot.scores[metric] = score
            elif metric.primary:
                reason = f"A boot of {boot.profile} had too few runs with a value above zero, so it has no score."
                problems.append(problem(host, "failed_workload", metric.workload, reason))
    return problems
