# SPDX-License-Identifier: GPL-3.0-or-later
"""What each step of a ladder of profiles costs. Steps add up on the log scale, so shares are taken there."""

from typing import cast

from ..._model.report import Attribution, Comparison, Contrast, Result, StepEntry, StepResult, Waterfall
from ..._statistics.verdicts import ESTABLISHED
from ..model import Cohort, grouped
from .comparisons import Results, compare, logarithm
from .protection import contrast, describe


def attribute(cohort: Cohort, totals: Results, margin: float) -> Attribution | None:
    """`totals` are the deciding comparisons with the reference. None unless a ladder was measured."""
    contrasts, titles = _steps(cohort)
    if not contrasts:
        return None
    results, last = compare(cohort, contrasts, margin).deciding(), contrasts[-1]["profile"]
    whole = {_key(row): row for row in totals.indexes + totals.comparisons if row["profile"] == last}
    indexes = [row for row in results.indexes if len(row["workloads"]) > 1]
    rows = indexes + [row for row in results.comparisons if row["primary"]]
    steps: list[StepEntry] = [
        {"step": title, "profile": one["profile"], "reference": one["reference"], "opens": one["opens"]}
        for one, title in zip(contrasts, titles.values(), strict=True)
    ]
    waterfalls = [_waterfall(whole[key], own, titles) for key, own in grouped(rows, _key).items() if key in whole]
    return {"cohort": cohort.name, "emulated": cohort.emulated, "steps": steps, "waterfalls": waterfalls}


def _key(row: Comparison) -> tuple[str, ...]:
    return row["scope"], row["name"], row["workload"], row["metric"]


def _steps(cohort: Cohort) -> tuple[list[Contrast], dict[str, str]]:
    """With their titles, by profile. A step that could not be measured joins the next, whose difference includes it."""
    measured, previous = cohort.profiles, cohort.reference
    contrasts, titles, pending = [], {}, []
    for name, profile in cohort.members[0].plan["profiles"].items() if previous in measured else ():
        if (ladder := profile.get("ladder")) and name != cohort.reference:
            pending.append(ladder)
            if name in measured:
                step = contrast(cohort, previous, name)
                if not step["opens"] and step["relation"] != "identical":
                    step["opens"] = [describe(cohort, opened) for one in pending for opened in one["opens"]]
                contrasts.append(step)
                titles[name] = " + ".join(one["step"] for one in pending)
                previous, pending = name, []
    return contrasts, titles


def _waterfall(total: Comparison, rows: list[Comparison], titles: dict[str, str]) -> Waterfall:
    whole = sum(logarithm(row["change_percent"]) for row in rows)
    # Shares of a total that may be zero, or that should be, would be shares of noise.
    is_real = total["verdict"] in ESTABLISHED and total["category"] != "control"
    divisible = is_real and len(rows) == len(titles) and whole != 0
    shares = [round(100 * logarithm(row["change_percent"]) / whole, 4) if divisible else None for row in rows]
    steps = [as_step(row, titles[row["profile"]], share) for row, share in zip(rows, shares, strict=True)]
    return {"total": total, "steps": steps}


def as_step(row: Comparison, title: str, share_percent: float | None = None) -> StepResult:
    result = {key: value for key, value in row.items() if key in Result.__annotations__}
    values = {key: row.get(key) for key in ("reference_value", "profile_value")}
    return cast(StepResult, {"step": title, **result, **values, "share_percent": share_percent})
