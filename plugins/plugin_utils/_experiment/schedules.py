# SPDX-License-Identifier: GPL-3.0-or-later
"""Who runs what when, and how precise that makes the result. See docs/method.md."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import Protocol

from .._model.settings import DesignName
from .._statistics.estimates import FEWEST_COHORT_HOSTS
from .._statistics.student import critical_value

ASSUMED_BOOT_NOISE = 0.0125


class Design(Protocol):
    def arrange(self, hosts: Sequence[str]) -> list[str]:
        """A cohort, from the order of the inventory into that of its positions."""

    def order(self, profiles: Iterable[str], position: int, rounds: int) -> list[str]:
        """One host's schedule. `position` is its place in the arranged cohort."""

    def default_rounds(self, cohort_size: int) -> int: ...

    def expected_half_width(self, hosts: int, rounds: int) -> float | None:
        """Half the 95% interval, in percent, at the assumed noise. None when the design gives no interval."""


class InterleavedBoots:
    """Each host boots every profile in each round, and neighbours go in opposite orders."""

    def arrange(self, hosts: Sequence[str]) -> list[str]:
        return shuffled(hosts)

    def order(self, profiles: Iterable[str], position: int, rounds: int) -> list[str]:
        orders = _williams_orders(list(profiles))
        schedule = []
        for turn in range(rounds):
            pair = position // 2 + turn // 2
            schedule += orders[(2 * pair + (position + turn + turn // 2) % 2) % len(orders)]
        return schedule

    def default_rounds(self, cohort_size: int) -> int:
        if cohort_size <= 3:
            return 4
        return 2 if cohort_size == 4 else 1

    def expected_half_width(self, hosts: int, rounds: int) -> float | None:
        if hosts >= FEWEST_COHORT_HOSTS:
            degrees, boots = hosts - 1, hosts * rounds
        elif rounds >= 2:
            degrees, boots = 2 * rounds - 3, rounds
        else:
            return None
        return 100 * critical_value(degrees) * ASSUMED_BOOT_NOISE * math.sqrt(2 / boots)


class Crossover:
    """Half of the hosts serve on each of two profiles, and then the halves swap."""

    def arrange(self, hosts: Sequence[str]) -> list[str]:
        """Neighbours tend to share a rack and an age, so each half gets one of every two, by lot."""
        seed = _digest("\n".join(sorted(hosts)))
        return [host for first in range(0, len(hosts), 2) for host in _ranked(hosts[first : first + 2], seed)]

    def order(self, profiles: Iterable[str], position: int, rounds: int) -> list[str]:
        return list(profiles)[:: -1 if position % 2 else 1]

    def default_rounds(self, cohort_size: int) -> int:
        return 1

    def expected_half_width(self, hosts: int, rounds: int) -> float | None:
        return 100 * critical_value(hosts - 2) * ASSUMED_BOOT_NOISE * math.sqrt(2 / hosts) if hosts >= 4 else None


DESIGNS: dict[DesignName, Design] = {"interleaved": InterleavedBoots(), "crossover": Crossover()}


def _williams_orders(profiles: list[str]) -> list[list[str]]:
    """Orders in which each profile follows each other equally often; every second one reverses the one before."""
    count = len(profiles)
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    orders = []
    for shift in range(count if count % 2 else count // 2):
        order = [profiles[(index + shift) % count] for index in zigzag]
        orders += [order, order[::-1]]
    return orders


def _ranked(hosts: Iterable[str], seed: str) -> list[str]:
    return sorted(hosts, key=lambda host: _digest(f"{seed}\n{host}"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def shuffled(hosts: Iterable[str]) -> list[str]:
    """An order that depends on the names alone, so that racks or odd and even hosts do not share a schedule."""
    names = sorted(hosts)
    return _ranked(names, _digest("\n".join(names)))


def sample(hosts: Iterable[str], count: int) -> list[str]:
    """A host's rank comes from its own name, so one that joins or leaves changes at most one choice."""
    return sorted(_ranked(hosts, "sample")[:count])
