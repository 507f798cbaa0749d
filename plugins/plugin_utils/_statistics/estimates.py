# SPDX-License-Identifier: GPL-3.0-or-later
"""From runs to one score a boot, and from scores to differences. All on the log scale. See docs/method.md."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .._model.records import Better
from .student import critical_value, two_sided_probability

FEWEST_RUNS = 3
FEWEST_COHORT_HOSTS = 3
# Below this, a variance is the rounding error of equal numbers.
_NO_VARIANCE = 1e-24

Scores = Mapping[int, float]
"""By the boot's place in its host's schedule."""


class Estimate(NamedTuple):
    difference: float
    error: float | None = None
    degrees: int = 0

    def interval(self) -> tuple[float, float] | None:
        if self.error is None:
            return None
        reach = critical_value(self.degrees) * self.error
        return self.difference - reach, self.difference + reach

    def probability(self) -> float | None:
        return None if self.error is None else two_sided_probability(self.difference / self.error, self.degrees)


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def boot_score(values: Sequence[float | None], better: Better, fewest: int = FEWEST_RUNS) -> float | None:
    """The mean logarithm without the best and the worst run, signed so that more is better."""
    logarithms = sorted(map(math.log, filter(None, values)))
    if not logarithms or len(logarithms) < fewest:
        return None
    score = mean(logarithms[1:-1] or logarithms)
    return score if better == "higher" else -score


def printed_step(values: Sequence[float]) -> float:
    """The relative size of the last digit that a tool printed; 0 when it is too fine to matter."""
    for decimals in range(7):
        if all(round(value, decimals) == value for value in values):
            return 10.0**-decimals / mean(values)
    return 0.0


def host_estimate(reference: Scores, profile: Scores, step: float = 0.0) -> Estimate:
    """The profile against the reference on one host, with a linear drift over the schedule taken out."""
    sides = (reference, profile)
    levels = mean(reference.values()), mean(profile.values())
    if len(reference) < 2 or len(profile) < 2:
        return Estimate(levels[1] - levels[0])
    places = [mean(side.keys()) for side in sides]
    centred = [(place - places[one], score - levels[one]) for one in (0, 1) for place, score in sides[one].items()]
    spread = sum(u * u for u, __ in centred)
    slope = sum(u * v for u, v in centred) / spread
    gap = places[1] - places[0]
    degrees = len(centred) - 3
    variance = max(sum((v - slope * u) ** 2 for u, v in centred) / degrees, step * step / 12)
    weight = 1 / len(reference) + 1 / len(profile) + gap * gap / spread
    return with_variance(levels[1] - levels[0] - slope * gap, variance * weight, degrees)


def cohort_estimate(differences: Sequence[float]) -> Estimate:
    """Each host counts once, however many boots it had."""
    centre, hosts = mean(differences), len(differences)
    if hosts < FEWEST_COHORT_HOSTS:
        return Estimate(centre)
    return with_variance(centre, _squares(differences) / (hosts - 1) / hosts, hosts - 1)


def unpaired_estimate(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """Two sets of boots that were not interleaved, so that drift cannot be told from the difference."""
    difference = mean(after) - mean(before)
    if min(len(before), len(after)) < 2:
        return Estimate(difference)
    variance, degrees = pooled_variance([before, after])
    return with_variance(difference, variance * (1 / len(before) + 1 / len(after)), degrees)


def controlled_estimate(changed: Sequence[float], controls: Sequence[float]) -> Estimate:
    """The differences of the hosts that changed, less the drift that the others show. Welch's t, for enough hosts."""
    difference = mean(changed) - mean(controls)
    if len(changed) < 2:
        return Estimate(difference)
    (own, own_degrees), (theirs, their_degrees) = pooled_variance([changed]), pooled_variance([controls])
    first, second = own / len(changed), theirs / len(controls)
    if min(len(changed), len(controls)) < FEWEST_COHORT_HOSTS or first + second <= _NO_VARIANCE:
        # Two controls can agree by chance, and one has no scatter at all.
        return with_variance(difference, first + max(own, theirs) / len(controls), own_degrees)
    degrees = (first + second) ** 2 / (first**2 / own_degrees + second**2 / their_degrees)
    return with_variance(difference, first + second, math.floor(degrees + 1e-9))


def change_between(before: Estimate, after: Estimate) -> Estimate:
    """How an estimate moved between two independent experiments. The fewer degrees of freedom keep it cautious."""
    difference = after.difference - before.difference
    if before.error is None or after.error is None:
        return Estimate(difference)
    return with_variance(difference, before.error**2 + after.error**2, min(before.degrees, after.degrees))


def pooled_variance(groups: Sequence[Sequence[float]]) -> tuple[float, int]:
    """The variance within the groups, and its degrees of freedom. Both are 0 when no group has two values."""
    degrees = sum(len(group) - 1 for group in groups)
    return (sum(map(_squares, groups)) / degrees if degrees else 0.0), degrees


def _squares(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values)


def with_variance(difference: float, variance: float, degrees: int) -> Estimate:
    return Estimate(difference, math.sqrt(variance), degrees) if variance > _NO_VARIANCE else Estimate(difference)
