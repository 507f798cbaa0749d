# SPDX-License-Identifier: GPL-3.0-or-later
"""A resumed crossover starts again, and only its last attempt counts, even for a host that was not in it."""

from ..._model.records import BootRecord
from ..model import Host, Series
from .series import problem

_SUPERSEDED = "The crossover was resumed without this host, and the periods of an earlier attempt do not count."


def last_attempt(boots: list[BootRecord]) -> list[BootRecord]:
    """Periods are comparable because they follow each other, so a resumed run begins them again."""
    return [boot for boot in boots if boot.get("attempt") == boots[-1].get("attempt")]


class Attempts:
    def __init__(self) -> None:
        self._last: dict[tuple[str, str], tuple[str, int, str]] = {}
        self._series: list[tuple[Host, Series, tuple[str, str], str]] = []

    def note(self, host: Host, series: Series, cohort: str, boots: list[BootRecord]) -> None:
        """`boots` are those of all the host's attempts in one run."""
        last, key = boots[-1], (boots[-1]["run"], cohort)
        attempt = last.get("attempt", "")
        # Within one second, the later attempt is the one that follows others.
        rank = last["time"] or "", len({boot.get("attempt") for boot in boots}), attempt
        self._last[key] = max(self._last.get(key, rank), rank)
        self._series.append((host, series, key, attempt))

    def drop_earlier(self) -> None:
        """Once every host has been noted."""
        for host, series, key, attempt in self._series:
            if attempt != self._last[key][-1]:
                host.series = [one for one in host.series if one is not series]
                host.problems += [problem(host.name, "rejected_boot", one.profile, _SUPERSEDED) for one in series.boots]
