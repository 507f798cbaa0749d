# SPDX-License-Identifier: GPL-3.0-or-later
"""The estimate for hosts that were measured at the same times: score = host + period + profile. See docs/method.md."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .estimates import Estimate, with_variance

FEWEST_CROSSOVER_HOSTS = 4
# Below this, what is left of a sum of whole numbers is rounding error.
_NOTHING = 1e-7


class Cell(NamedTuple):
    period: str
    profile: str


_Schedule = tuple[Cell, ...]
_Matrix = list[list[float]]


class _Part(NamedTuple):
    """What a host with one schedule adds to the estimate."""

    terms: list[list[int]]
    """For each cell, the columns of its period and its profile."""
    weights: list[float]
    """The estimate is the sum, over all hosts and cells, of weight times score."""
    size: float
    """The sum of the weights' squares."""
    degrees: float
    """How much of the host's one degree of freedom the fit leaves."""


def period_estimate(hosts: Sequence[Mapping[Cell, float]], reference: str, profile: str) -> Estimate | None:
    """Least squares over each host's scores. None if the periods cannot be told from the profile.

    Each host gives one residual, however many periods it had. So for two periods this is the two-sample t.
    """
    schedules = [tuple(scores) for scores in hosts]
    if not (fit := _fit(tuple(Counter(schedules).items()), reference, profile)):
        return None
    inverse, by_schedule = fit
    parts = [(by_schedule[schedule], list(scores.values())) for schedule, scores in zip(schedules, hosts, strict=True)]
    totals = [0.0] * len(inverse)
    for part, scores in parts:
        for column, total in _by_column(part.terms, _centred(scores)).items():
            totals[column] += total
    effects = [_dot(row, totals) for row in inverse]
    parts = [(part, scores) for part, scores in parts if part.size > _NOTHING**2]
    degrees = sum(part.degrees for part, __ in parts)
    if len(parts) < FEWEST_CROSSOVER_HOSTS or degrees < 1 - _NOTHING:
        return Estimate(effects[-1])
    squares = 0.0
    for part, scores in parts:
        fitted = [sum(effects[column] for column in columns) for columns in part.terms]
        squares += (_dot(part.weights, scores) - _dot(part.weights, fitted)) ** 2 / part.size
    return with_variance(effects[-1], squares / degrees * inverse[-1][-1], math.floor(degrees + _NOTHING))


@functools.lru_cache(maxsize=8)
def _fit(
    layout: tuple[tuple[_Schedule, int], ...], reference: str, profile: str
) -> tuple[_Matrix, dict[_Schedule, _Part]] | None:
    """What follows from the schedules and their numbers of hosts alone, and so serves every metric."""
    cells = [cell for schedule, __ in layout for cell in schedule]
    others = [("profile", cell.profile) for cell in cells if cell.profile not in (reference, profile)]
    names = dict.fromkeys([*(("period", cell.period) for cell in cells), *others, ("profile", profile)])
    columns = {name: place for place, name in enumerate(names)}
    terms = {
        schedule: [
            [columns[name] for name in zip(Cell._fields, cell, strict=True) if name in names] for cell in schedule
        ]
        for schedule, __ in layout
    }
    inverse = _inverse(_products([(terms[schedule], hosts) for schedule, hosts in layout], len(columns)))
    return (inverse, {schedule: _part(own, inverse) for schedule, own in terms.items()}) if inverse[-1][-1] else None


def _products(layout: list[tuple[list[list[int]], int]], size: int) -> _Matrix:
    """The sums of products of the columns, once each host's mean is taken out of them."""
    matrix = [[0.0] * size for __ in range(size)]
    for terms, hosts in layout:
        for columns in terms:
            for one in columns:
                for other in columns:
                    matrix[one][other] += hosts
        counts = Counter(column for columns in terms for column in columns)
        for one, first in counts.items():
            for other, second in counts.items():
                matrix[one][other] -= hosts * first * second / len(terms)
    return matrix


def _inverse(matrix: _Matrix) -> _Matrix:
    """By Gauss-Jordan, in place. A column that the earlier ones account for is left out, and is zero in the result."""
    for place, row in enumerate(matrix):
        if row[place] < _NOTHING:
            for other in range(len(matrix)):
                row[other] = matrix[other][place] = 0.0
            continue
        pivot, row[place] = row[place], 1.0
        row[:] = [value / pivot for value in row]
        for own in matrix:
            if own is not row and (factor := own[place]):
                own[place] = 0.0
                own[:] = [value - factor * step for value, step in zip(own, row, strict=True)]
    return matrix


def _part(terms: list[list[int]], inverse: _Matrix) -> _Part:
    weights = _centred([sum(inverse[-1][column] for column in columns) for columns in terms])
    size, totals = _dot(weights, weights), _by_column(terms, weights).items()
    explained = sum(first * inverse[one][other] * second for one, first in totals for other, second in totals)
    return _Part(terms, weights, size, 1 - explained / size if size else 0.0)


def _by_column(terms: list[list[int]], values: Iterable[float]) -> dict[int, float]:
    totals: dict[int, float] = {}
    for columns, value in zip(terms, values, strict=True):
        for column in columns:
            totals[column] = totals.get(column, 0.0) + value
    return totals


def _centred(values: Sequence[float]) -> list[float]:
    centre = math.fsum(values) / len(values)
    return [value - centre for value in values]


def _dot(one: Iterable[float], other: Iterable[float]) -> float:
    return math.fsum(first * second for first, second in zip(one, other, strict=True))
