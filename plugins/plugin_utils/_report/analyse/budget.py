# SPDX-License-Identifier: GPL-3.0-or-later
"""Holds the measured costs against a budget."""

from collections.abc import Sequence

from ....module_utils._workloads.registry import is_application
from ..._model.report import Budget, Comparison
from .. import wording
from ..model import Cohort, collected


def check_budget(cohorts: Sequence[Cohort], rows: list[Comparison], budget_percent: float | None) -> Budget:
    """Only an established cost is a breach, so that noise fails no job. One that may be is listed as `unproven`."""
    budget: Budget = {"percent": budget_percent, "breaches": [], "unproven": []}
    if budget_percent is None:
        return budget
    applications = [row for row in rows if row["primary"] and row["category"] == "application"]
    costs = [(row["cost_percent"], row) for row in applications if row["cost_percent"] is not None]
    if not costs:
        remedy = "The profiles were identical in state." if applications else wording.HOW_TO_MEASURE_APPLICATIONS
        failure = f"No application's cost was measured, so the budget of {budget_percent:g}% is not shown to be kept."
        budget["breaches"].append(f"{failure} {remedy}")
        return budget
    measured = collected((row["cohort"], row["workload"]) for row in applications)
    for cohort in cohorts:
        workloads = (workload for series in cohort.members for workload in series.plan["workloads"])
        planned = {one["label"] for one in workloads if cohort.design == "crossover" or is_application(one["name"])}
        if lost := sorted(planned.difference(measured.get(cohort.name, ()))):
            budget["breaches"].append(
                f"No cost of {wording.listing(lost)} was measured on {cohort.name}, so the budget of "
                f"{budget_percent:g}% is not shown to be kept. The report's gaps say why."
            )
        elif cohort.name not in measured:
            budget["unproven"].append(f"No application's cost was measured on {cohort.name}.")
    for cost, row in sorted(costs, key=lambda entry: -entry[0]):
        if reason := wording.why_withheld(row):
            budget["unproven"].append(f"For {row['workload']} on {row['name']} there is no verdict. {reason}")
        if reason or cost <= budget_percent:
            continue
        sentence = (
            f"For {row['workload']} on {row['name']}{' (emulated)' if row['emulated'] else ''}, '{row['cost_of']}' "
            f"costs {wording.percent(cost)} of the performance of '{wording.other_side(row)}', "
            f"over the budget of {budget_percent:g}%"
        )
        figures = wording.figures_sentence([row])
        if wording.cost(row):
            budget["breaches"].append(
                f"{sentence} (95% interval {wording.span(row['cost_interval_percent'], '')}).{figures}"
            )
        else:
            budget["unproven"].append(f"{sentence}, but the result is {wording.words(row['verdict'])}.{figures}")
    return budget
