# SPDX-License-Identifier: GPL-3.0-or-later
"""A cohort's entry in the report: what its profiles cost, how sure that is, and what protection is at stake."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..._model.records import Relation
from ..._model.report import (
    Answer,
    Capacity,
    CohortEntry,
    Comparison,
    Confounder,
    Contrast,
    CounterEntry,
    Outliers,
    PeriodEntry,
)
from ..._statistics.estimates import FEWEST_COHORT_HOSTS, FEWEST_RUNS, mean
from ..._statistics.verdicts import ESTABLISHED, change_percent
from .. import wording
from ..model import Cohort, by_hosts, collected
from ..wording import count, listing, percent
from .comparisons import ONE_SIDED, Results, logarithm, significant
from .confounders import SMT_DIFFERS
from .crossover import sentences as crossover
from .crossover.periods import describe_periods, period_notes
from .setups import describe_setups

_MOST_CONFOUNDERS_APART = 10


def describe_cohort(cohort: Cohort, contrasts: list[Contrast], results: Results, margin: float) -> CohortEntry:
    """`results` are the deciding ones."""
    outliers = _outlying_runs(cohort)
    notes = [wording.in_terms_of(cohort.method, note) for note in _notes(cohort, contrasts, results, outliers)]
    periods = describe_periods(cohort)
    return {
        "name": cohort.name,
        "size": cohort.size,
        "method": cohort.method,
        "design": cohort.design,
        "periods": periods,
        "hosts": [series.host for series in cohort.members],
        "emulated": cohort.emulated,
        "reference": cohort.reference,
        "profiles": {name: list(own.get("parameters") or ()) for name, own in cohort.profiles.items()},
        "setups": describe_setups(cohort.members),
        "contrasts": [_answer(cohort, contrast, results, periods, margin) for contrast in contrasts],
        "confounders": _confounders(cohort),
        "outlying_runs": outliers,
        "counters": _counters(cohort),
        "notes": cohort.notes + notes,
    }


def _answer(cohort: Cohort, contrast: Contrast, results: Results, periods: list[PeriodEntry], margin: float) -> Answer:
    size = cohort.size
    indexes = [row for row in results.indexes if row["profile"] == contrast["profile"]]
    rows = [row for row in results.comparisons if row["profile"] == contrast["profile"] and row["primary"]]
    headline = results.headline(contrast["profile"])
    capacity = _capacity(results.applications(contrast["profile"]), size)
    leading = indexes or rows[:2]
    if periods:
        # An index of one workload would hide what was measured, such as CPU time for each request.
        leading = [next((one for one in results.behind(row) if one["primary"]), row) for row in leading]
    sentences = [_sentence(row, contrast, results, bool(periods), margin) for row in leading]
    if periods and leading:
        smt = [one["text"] for series in cohort.members for one in series.confounders if one["text"] == SMT_DIFFERS]
        sentences += [*smt[:1], *crossover.traffic(contrast, periods, leading, margin)]
        if smt or not all(crossover.is_throughput(row) for row in rows if row["category"] == "application"):
            capacity = None
    workloads = [row for row in rows if row["category"] != "control"]
    established = [row for row in workloads if wording.cost(row)]
    worst = max(established, key=lambda row: row["cost_percent"] or 0, default=None)
    if worst and any(len(row["workloads"]) > 1 for row in indexes):
        sentences.append(
            f"Most affected is {wording.place(worst, worst['workload'])}, where '{worst['cost_of']}' costs "
            f"{percent(worst['cost_percent'] or 0)} against '{wording.other_side(worst)}'."
            + wording.figures_sentence(results.behind(worst))
        )
    if capacity and size > 1 and capacity["established"]:
        decimals = 2 if capacity["interval_hosts"][1] < 10 else 1
        hosts, low, high = (f"{number:,.{decimals}f}" for number in (capacity["hosts"], *capacity["interval_hosts"]))
        sentences.append(
            f"Going by {wording.index_contents(headline[0])}, '{capacity['cost_of']}' takes "
            f"{hosts} of the {size:,} hosts' worth of capacity ({low} to {high})."
        )
    if headline and headline[0]["metric"] == "micro" and contrast["relation"] != "identical":
        sentences.append(
            "Microbenchmarks overstate what real work loses, so they give no capacity figure, budget check or "
            f"recommendation. {wording.HOW_TO_MEASURE_APPLICATIONS}"
        )
    nothing = f"No host has a workload scored under both '{contrast['reference']}' and '{contrast['profile']}'."
    return {**contrast, "capacity": capacity, "answer": sentences or [nothing], "protection": _protection(contrast)}


def _sentence(row: Comparison, contrast: Contrast, results: Results, is_crossover: bool, margin: float) -> str:
    subject = wording.place(row, wording.index_contents(row))
    # That workload's default label names only the source of the figures.
    opening = "On live traffic," if subject == "prometheus" else f"For {subject},"
    if row["verdict"] == "withheld":
        return f"{opening} there is no verdict on '{row['profile']}'. {wording.why_withheld(row)}"
    finding = (is_crossover and crossover.saving(row)) or _finding(row, contrast["relation"], margin)
    return f"{opening} {finding}.{wording.figures_sentence(results.behind(row))}"


def _finding(row: Comparison, relation: Relation, margin: float) -> str:
    reference, verdict = f"'{row['reference']}'", row["verdict"]
    what = f"{row['metric']} under" if row["better"] == "lower" else "the performance of"
    measured = f"{what} '{row['profile']}' was {wording.movement(row)} against {reference}"
    if verdict == "unreplicated":
        return f"{measured}, but that is unreplicated: it has no interval and may be noise"
    measured += f" (95% interval {wording.interval(row)})"
    cost, cost_interval = row["cost_percent"], row["cost_interval_percent"]
    # Only an A/A check has no cost.
    if cost is None or cost_interval is None:
        return measured + (": a false alarm, or another cause" if verdict in ESTABLISHED else ": that is the noise")
    payer, other = f"'{row['cost_of']}'", f"'{wording.other_side(row)}'"
    costs = f"the mitigations in {payer} cost" if relation in ONE_SIDED else f"{payer} costs"
    if verdict == "negligible":
        return f"the difference is negligible, within {margin:g}% either way: {measured}"
    if verdict == "costs_under_margin":
        return f"{costs} less than the margin of {margin:g}%: {measured}"
    if verdict == "inconclusive":
        return f"the result is inconclusive: {measured}, so {costs} at most {percent(cost_interval[1])}"
    if cost < 0:
        return f"the better protected {payer} is also the faster: {measured}"
    gain = percent(change_percent(abs(logarithm(row["change_percent"]))))
    span = wording.span(cost_interval, "")
    return f"{costs} {percent(cost)} of the performance of {other} (95% interval {span}), which runs {gain} faster"


def _protection(contrast: Contrast) -> str:
    profile, reference = f"'{contrast['profile']}'", f"'{contrast['reference']}'"
    opens, closes = wording.titles(contrast["opens"]), wording.titles(contrast["closes"])
    changed = listing([change["name"] for change in contrast["state_changes"]])
    sentences: dict[Relation, str] = {
        "less_protected": f"Protection that {profile} gives up: {opens}.",
        "more_protected": f"Protection that {profile} adds: {closes}.",
        "mixed": f"Protection that {profile} gives up: {opens}. It adds: {closes}.",
        "other_mechanism": f"{profile} keeps each state but changes the mechanism ({changed}): a security decision.",
        "other_settings": f"{profile} and {reference} have the same mitigation state, and differ in other settings.",
        "identical": (
            f"A/A check: {profile} and {reference} were identical in mitigation state, "
            "so this says nothing about what a mitigation costs."
        ),
        "unknown": "The mitigation state was not recorded, so what protection differs is unknown.",
    }
    # An imported relation comes without the kernel's status texts behind it.
    is_seen = contrast["state_changes"] or contrast["relation"] in ("identical", "other_settings")
    return sentences[contrast["relation"] if is_seen else "unknown"]


def _capacity(rows: Sequence[Comparison], size: int) -> Capacity | None:
    """Under three hosts there is no cohort estimate, and averaging the ends of the hosts' own errs on the wide side."""
    payer = rows[0]["cost_of"] if rows else None
    costs = [[row["cost_percent"] or 0.0, *ends] for row in rows if (ends := row["cost_interval_percent"])]
    if payer is None or len(costs) < len(rows) or any(row["cost_of"] != payer for row in rows):
        return None
    hosts, *interval = (round(size * mean(shares) / 100, 4) for shares in zip(*costs, strict=True))
    return {
        "index": "application",
        "cost_of": payer,
        "hosts": hosts,
        "interval_hosts": interval,
        "established": all(wording.cost(row) for row in rows),
    }


def _confounders(cohort: Cohort) -> list[Confounder]:
    """Where there are many, those that differ only in their numbers are one row, in the words of its first host."""
    found = [one for series in cohort.members for one in series.confounders]
    if len(found) > _MOST_CONFOUNDERS_APART:
        return by_hosts(found, lambda one: re.sub(r"[\d.]+", "", repr((one["text"], one["workloads"]))))
    return by_hosts(found)


def _outlying_runs(cohort: Cohort) -> dict[str, Outliers]:
    """Trimming would hide a profile that stalls now and then, so such runs are counted."""
    counts: dict[str, Outliers] = {profile: {"runs": 0, "outlying": 0} for profile in cohort.profiles}
    for boot in (boot for series in cohort.members for boot in series.boots):
        runs = outlying = 0
        for metric, score in boot.scores.items():
            if metric.primary:
                level = metric.value(score)
                low, high = 0.9 * level, 1.1 * level
                for value in filter(None, boot.runs[metric]):
                    runs += 1
                    if not low <= value <= high:
                        outlying += 1
        counts[boot.profile]["runs"] += runs
        counts[boot.profile]["outlying"] += outlying
    return counts


def _counters(cohort: Cohort) -> list[CounterEntry]:
    readings = collected(item for series in cohort.members for item in series.counters.items())
    means = collected((key[:2], (key[2], significant(mean(values)))) for key, values in readings.items())
    return [{"workload": label, "counter": counter, "values": dict(own)} for (label, counter), own in means.items()]


def _notes(cohort: Cohort, contrasts: list[Contrast], results: Results, outliers: dict[str, Outliers]) -> Iterator[str]:
    members = cohort.members
    if not contrasts and cohort.method != "as_found":
        yield f"Nothing can be compared: only {listing(list(cohort.profiles))} had a boot that could be scored."
    if is_crossover := cohort.design == "crossover":
        yield from period_notes(cohort)
    elif len(members) < FEWEST_COHORT_HOSTS and cohort.unmeasured:
        yield f"Only {count(len(members), 'host')} stood in for the cohort, so the intervals omit how hosts differ."
    if repeated := [series.host for series in members if series.runs_pooled > 1]:
        yield (
            f"Exploratory: the boots of several runs were joined for {listing(repeated)}. "
            "Adding boots after reading a report makes false alarms likelier."
        )
    lengths = (len(values) for series in members for values in series.boots[0].runs.values())
    if not is_crossover and min(lengths) < FEWEST_RUNS:
        yield f"Some boots have fewer than {FEWEST_RUNS} repetitions, so their best and worst could not be left out."
    if left_out := sorted({workload for row in results.indexes for workload in row["left_out"]}):
        yield f"Left out of the overall figure, for want of a score in every boot: {listing(left_out, 10)}."
    for contrast in contrasts if len(members) >= FEWEST_COHORT_HOSTS and not is_crossover else ():
        orders = _orders(cohort, contrast)
        if abs(orders[contrast["reference"]] - orders[contrast["profile"]]) > 1:
            yield (
                f"The orders are unbalanced: {contrast['reference']} ran first on {orders[contrast['reference']]:,} "
                f"hosts and {contrast['profile']} on {orders[contrast['profile']]:,}, so a time trend does not cancel."
            )
    if any(own["outlying"] > 0.01 * own["runs"] for own in outliers.values()):
        shares = [f"{own['outlying']:,} of {own['runs']:,} under {profile}" for profile, own in outliers.items()]
        yield f"Runs more than 10% from their boot's score: {listing(shares, 10)}."


def _orders(cohort: Cohort, contrast: Contrast) -> Counter[str]:
    """Which profile ran first, on the hosts that have too few boots to take out their own trend."""
    sides = (contrast["reference"], contrast["profile"])
    schedules = ([boot.profile for boot in series.boots if boot.profile in sides] for series in cohort.members)
    return Counter(schedule[0] for schedule in schedules if min(map(schedule.count, sides)) == 1)
