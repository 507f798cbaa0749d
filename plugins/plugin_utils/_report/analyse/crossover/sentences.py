# SPDX-License-Identifier: GPL-3.0-or-later
"""What only the answer of a crossover says."""

from collections.abc import Iterator, Sequence

from ...._model.report import Comparison, Contrast, PeriodEntry
from ...._statistics.verdicts import ESTABLISHED, change_percent
from ... import wording
from ...wording import count, listing, percent
from ..comparisons import logarithm

_MOST_PERIODS_TOLD = 4


def saving(row: Comparison) -> str:
    """An established difference in something of which less is better, in its own terms. Empty for any other."""
    if row["better"] != "lower" or row["verdict"] not in ESTABLISHED or row["aa_check"]:
        return ""
    changes = (row["change_percent"], *(row["interval_percent"] or ()))
    own, *ends = (abs(change_percent(-logarithm(one))) for one in changes)
    amount = f"saves {percent(own)} of" if row["verdict"] == "faster" else f"adds {percent(own)} to"
    return (
        f"'{row['profile']}' {amount} {wording.metric_words(row['metric'])} against '{row['reference']}' "
        f"(95% interval {wording.span(sorted(ends), '')})"
    )


def traffic(
    contrast: Contrast, periods: Sequence[PeriodEntry], rows: Sequence[Comparison], margin: float
) -> Iterator[str]:
    profile = contrast["profile"]
    shares = [
        f"{percent(side['share_percent'])} of the traffic on {len(side['hosts'])} of "
        f"{count(sum(len(one['hosts']) for one in period['sides']), 'host')} in period {number}"
        for number, period in enumerate(periods, 1)
        for side in period["sides"]
        if side["profile"] == profile and side["share_percent"]
    ]
    if 0 < len(shares) <= _MOST_PERIODS_TOLD:
        yield f"'{profile}' served {listing(shares)}."
    for row in rows[:1]:
        if "withheld" not in row and abs(row.get("load_change_percent", 0)) > margin:
            yield f"{wording.load_change(row)}, so the figure may be off by about that much."


def is_throughput(row: Comparison) -> bool:
    """Whether hosts can be counted by it. A tenth off a latency frees no tenth of the hosts."""
    return row["better"] == "higher" or "cpu" in f"{row['metric']} {row['unit']}".lower()
