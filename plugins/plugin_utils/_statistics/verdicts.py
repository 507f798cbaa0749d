# SPDX-License-Identifier: GPL-3.0-or-later
"""From estimates to percentages and verdicts. See docs/method.md."""

import math
from collections.abc import Sequence

from .._model.report import SpeedVerdict
from .estimates import Estimate

SIGNIFICANCE = 0.05
ESTABLISHED = ("faster", "slower")
# An interval from very few boots can reach further than a float does.
_LARGEST_EXPONENT = 50.0


def change_percent(difference: float) -> float:
    """Performance against the other profile, as a share of that other profile's."""
    return 100 * math.expm1(min(difference, _LARGEST_EXPONENT))


def rounded_change(difference: float) -> float:
    """As the report has it, without a negative zero."""
    return round(change_percent(difference), 4) + 0.0


def cost_percent(gain: float) -> float:
    """Performance lost, as a share of that of the profile which is ahead by `gain`."""
    return -change_percent(-gain)


def adjusted(probabilities: Sequence[float | None]) -> list[float | None]:
    """Benjamini-Hochberg q-values. None, for a comparison without an interval, is no test."""
    ranked = sorted((value, place) for place, value in enumerate(probabilities) if value is not None)
    result: list[float | None] = [None] * len(probabilities)
    lowest = 1.0
    for rank in range(len(ranked), 0, -1):
        value, place = ranked[rank - 1]
        result[place] = lowest = min(lowest, value * len(ranked) / rank)
    return result


def verdict(estimate: Estimate, q_value: float | None, margin: float, reference_pays: bool = False) -> SpeedVerdict:
    """`margin` is in percent. With `reference_pays` the reference is the more protected side, and the cost its own."""
    interval = estimate.interval()
    if interval is None or q_value is None:
        return "unreplicated"
    low, high = interval
    if -margin <= change_percent(low) and change_percent(high) <= margin:
        return "negligible"
    if q_value < SIGNIFICANCE:
        return "faster" if estimate.difference > 0 else "slower"
    if cost_percent(high if reference_pays else -low) < margin:
        return "costs_under_margin"
    return "inconclusive"


def withstands(estimate: Estimate, bias: float, margin: float, reference_pays: bool) -> bool:
    """Whether the verdict holds with the estimate off by that much, to either side."""
    moved = (estimate._replace(difference=estimate.difference + shift) for shift in (0, bias, -bias))
    own, *others = (verdict(one, one.probability(), margin, reference_pays) for one in moved)
    # To be inconclusive claims nothing, unless the bias hides a difference.
    return all(other not in ESTABLISHED if own == "inconclusive" else other == own for other in others)
