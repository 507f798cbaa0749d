# SPDX-License-Identifier: GPL-3.0-or-later
"""Who was on which profile in each period of a crossover, and how the traffic was shared among them."""

import datetime
from collections.abc import Iterator

from ...._model.report import PeriodEntry, PeriodSide
from ...._statistics.estimates import mean
from ...._statistics.periods import FEWEST_CROSSOVER_HOSTS
from ...model import Cohort, ScoredBoot, collected
from ...wording import listing
from ..comparisons import significant


def describe_periods(cohort: Cohort) -> list[PeriodEntry]:
    if cohort.design != "crossover":
        return []
    boots = [(series.host, boot) for series in cohort.members for boot in series.boots]
    periods = collected((boot.window, (host, boot)) for host, boot in sorted(boots, key=lambda one: one[1].number))
    return [_period(name, own, list(cohort.profiles)) for name, own in periods.items()]


def _period(name: str, boots: list[tuple[str, ScoredBoot]], profiles: list[str]) -> PeriodEntry:
    # Of several workloads, the first speaks for the host.
    rates = collected((host, next(iter(boot.traffic.values()))) for host, boot in boots if boot.traffic)
    traffic = {host: mean(own) for host, own in rates.items()}
    # A share of an unknown total would mislead.
    total = sum(traffic.values()) if all(host in traffic for host, __ in boots) else None
    hosts = collected((boot.profile, host) for host, boot in boots)
    times = [time for __, boot in boots for time in boot.served]
    return {
        "name": name,
        "start": _utc(min(times)) if times else None,
        "end": _utc(max(times)) if times else None,
        "sides": [_side(one, sorted(set(hosts[one])), traffic, total) for one in profiles if one in hosts],
    }


def _side(profile: str, hosts: list[str], traffic: dict[str, float], total: float | None) -> PeriodSide:
    share = 100 * sum(traffic[host] for host in hosts) / total if total else None
    return {
        "profile": profile,
        "hosts": hosts,
        "traffic": {host: significant(traffic[host]) for host in hosts if host in traffic},
        "share_percent": share and round(share, 4),
        "share_per_host_percent": share and round(share / len(hosts), 4),
    }


def _utc(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def period_notes(cohort: Cohort) -> Iterator[str]:
    periods = {series.host: {boot.window for boot in series.boots if boot.scores} for series in cohort.members}
    if unpaired := [host for host, own in periods.items() if len(own) < 2]:
        yield f"Left out, for want of a figure in two periods: {listing(unpaired, 10)}."
    if len(periods) - len(unpaired) < FEWEST_CROSSOVER_HOSTS:
        yield f"An interval needs {FEWEST_CROSSOVER_HOSTS} hosts with a figure in two periods."
    known = [bool(boot.traffic) for series in cohort.members for boot in series.boots]
    if not all(known):
        extent = "not known for every host and period" if any(known) else "not known"
        yield f"The traffic is {extent}, so a difference in load between the profiles could go unseen."
