# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds the measured costs against a budget."""

from __future__ import annotations

from . import wording
from .model import Json


def check_budget(rows: list[Json], budget_percent: float | None) -> Json:
    """Only an established cost is a breach, so that noise fails no job. One that may be is listed as `unproven`."""
    budget: Json = {"percent": budget_percent, "breaches": [], "unproven": []}
    if budget_percent is None:
        return budget
    costs = [row for row in rows if row["primary"] and row["category"] != "control" and not row["aa_check"]]
    if not costs:
        budget["unproven"].append("No cost was measured, so there is nothing to hold against the budget.")
    for row in sorted(costs, key=lambda row: -row["cost_percent"]):
        if row["cost_percent"] <= budget_percent:
            break
        sentence = (
            f"For {row['workload']} on {row['name']}{' (emulated)' if row['emulated'] else ''}, '{row['cost_of']}' "
            f"costs {wording.percent(row['cost_percent'])} of the performance of '{wording.other_side(row)}', "
            f"over the budget of {budget_percent:g}%"
        )
        if wording.cost(row):
            budget["breaches"].append(f"{sentence} (95% interval {wording.span(row['cost_interval_percent'], '')}).")
        else:
            budget["unproven"].append(f"{sentence}, but the result is {wording.words(row['verdict'])}.")
    return budget
