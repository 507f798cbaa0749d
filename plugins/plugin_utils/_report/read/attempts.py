# SPDX-License-Identifier: GPL-3.0-or-later
"""A resumed crossover starts again, and only its last attempt counts, even for a host that was not in it."""

from collections.abc import Sequence

from ..._model.records import BootRecord
from ..model import Attempt, Host, Series
from .series import problem

_SUPERSEDED = "The crossover was resumed without this host, and the periods of an earlier attempt do not count."


def last_attempt(boots: list[BootRecord]) -> list[BootRecord]:
    """Periods are comparable because they follow each other, so a resumed run begins them again."""
    return [boot for boot in boots if boot.get("attempt") == boots[-1].get("attempt")]


def attempt_of(series: Series, cohort: str, boots: list[BootRecord]) -> Attempt:
    """`boots` are those of all the host's attempts in one run."""
    last, attempts = boots[-1], len({boot.get("attempt") for boot in boots})
    return Attempt(series, (last["run"], cohort), (last["time"] or "", attempts), last.get("attempt", ""))


def drop_earlier_attempts(hosts: Sequence[Host]) -> None:
    in_order = sorted((one for host in hosts for one in host.attempts), key=lambda one: (one.order, one.id))
    last = {attempt.crossover: attempt.id for attempt in in_order}
    for host in hosts:
        for series in (attempt.series for attempt in host.attempts if attempt.id != last[attempt.crossover]):
            host.series = [one for one in host.series if one is not series]
            host.problems += [problem(host.name, "rejected_boot", one.profile, _SUPERSEDED) for one in series.boots]
