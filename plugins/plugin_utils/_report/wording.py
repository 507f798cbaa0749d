# SPDX-License-Identifier: GPL-3.0-or-later
"""The phrases that every format shares."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from .._model.report import (
    ActionEntry,
    ChangeEntry,
    CohortEntry,
    Comparison,
    CostChange,
    Effect,
    Figure,
    ProblemKind,
    Protection,
    Result,
    SpeedChange,
    StepResult,
)
from .._model.settings import Method
from .._statistics.verdicts import ESTABLISHED, change_percent
from .analyse.comparisons import logarithm

Name = TypeVar("Name", bound=str)

EMULATED = "Emulated CPU: these figures are the emulator's cost, not that of any real processor."
BEFORE_AND_AFTER = (
    "Before and after, not balanced: anything else that changed between the two runs is in these figures too."
)
ORDER_MATTERS = (
    "Each step is measured against the one before, so its cost depends on the order: "
    "the same mitigation can cost more or less when others are still on. "
    "A change is what turning the step off does. Shares are of the whole, on the logarithmic scale."
)
PLANNED_ONLY = "Planned only"
HOW_TO_MEASURE_APPLICATIONS = "Add an application to mitigation_workloads, such as redis, nginx or your own command."
# Beside every figure that does not come from boots.
METHODS: dict[Method, str] = {
    "boots": "",
    "as_found": "Measured as found, in one period with no reboot. One boot is no replicate, so there is no interval.",
    "process_switch": "Run-time study: periods within one boot, switching only the workload's own processes.",
    "host_switch": "Run-time study: periods within one boot, switching the whole host.",
}
CROSSOVER = "Crossover: hosts were measured at the same times, and what changed for all between periods is taken out."
NO_ADVICE: dict[Method, str] = {
    "as_found": "To learn what an update costs, measure again after it, with this run as mitigation_baseline.",
    "process_switch": "A kernel parameter would cover every process, so measure that by boots before enforcing it.",
    "host_switch": "A kernel parameter can change more than this, so measure it by boots before enforcing it.",
}
INDEX_NAMES = {"application": "applications", "micro": "microbenchmarks"}
PROBLEM_NAMES: dict[ProblemKind, str] = {
    "failed_workload": "Failed workload",
    "rejected_boot": "Rejected boot",
    "skipped_profile": "Skipped profile",
}
_TAIL = "p99"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Without the characters that steer a terminal, or that XML and UTF-8 cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", str(text))


def one_line(text: object) -> str:
    return printable(" ".join(str(text).split()))


def words(name: str) -> str:
    return name.replace("_", " ")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Sequence[str], most: int = 4) -> str:
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else list(names)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)


def titles(protections: Sequence[Protection]) -> str:
    return listing([one["title"] for one in protections], 7)


def tally(counts: Mapping[Name, int]) -> str:
    return ", ".join(f"{number:,} {words(name)}" for name, number in counts.items() if number)


def percent(value: float, sign: str = "", decimals: int = 1) -> str:
    decimals = decimals if abs(value) < 1000 else 0
    return f"{round(value, decimals) + 0.0:{sign},.{decimals}f}%"


def span(ends: Sequence[float] | None, sign: str = "+") -> str:
    return " to ".join(percent(end, sign, _decimals(ends)) for end in ends) if ends else "none"


def _decimals(ends: Sequence[float]) -> int:
    return 2 if ends[1] - ends[0] < 0.2 else 1


def movement(row: Result | SpeedChange | Effect) -> str:
    """A comparison's change. Where lower is better, it is the metric's own, in words: a sign reads either way."""
    moved = row["change_percent"]
    return _own_movement(moved) if row["better"] == "lower" else percent(moved, "+")


def interval(row: Result | SpeedChange | Effect, ends: Sequence[float] | None = None) -> str:
    """The row's own, or other `ends`, in the same terms as `movement`."""
    ends = ends or row["interval_percent"]
    if not ends or row["better"] != "lower":
        return span(ends)
    first, last = (_own_movement(end, _decimals(ends)) for end in sorted(ends, reverse=ends[0] < 0))
    figure, direction = first.split()
    return f"{figure if last.endswith(direction) else first} to {last}"


def _own_movement(performance_percent: float, decimals: int = 1) -> str:
    own = change_percent(-logarithm(performance_percent))
    return f"{percent(abs(own), decimals=decimals)} {'lower' if own < 0 else 'higher'}"


def quantity(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def amounts(numbers: Sequence[float], unit: str) -> str:
    """With the same decimals, and three digits or more: "5,000 to 5,440 req/s", "4.0 to 3.0 ms"."""
    scale, word = (1e6, "million") if min(numbers) >= 1e6 else (1, "")
    scaled = [number / scale for number in numbers]
    decimals = max(0, 2 - math.floor(math.log10(min(scaled))))
    while decimals > 1 and all(f"{number:.{decimals}f}".endswith("0") for number in scaled):
        decimals -= 1
    return " ".join(filter(None, (" to ".join(f"{number:,.{decimals}f}" for number in scaled), word, unit)))


def from_to(before: float | None, after: float | None, unit: str) -> str:
    return amounts([before, after], unit) if before and after else ""


def values(row: Comparison | StepResult, unit: str = "") -> str:
    """Under the reference, and under the profile. An overall figure has none."""
    return from_to(row.get("reference_value"), row.get("profile_value"), str(row.get("unit", unit)))


def with_latency(metrics: Sequence[tuple[Figure, str]]) -> str:
    """Of one workload's metrics and their figures: the primary one, and the latency nearest to the tail."""
    times = [one for one in metrics if not one[0]["primary"] and one[0]["better"] == "lower"]
    times = sorted(
        (one for one in times if one[0]["metric"] != "wall_time"), key=lambda one: _TAIL not in one[0]["metric"]
    )
    primary = [text for row, text in metrics if row["primary"]]
    return ", ".join([*primary, *(f"{row['metric']} {text}" for row, text in times[:1])])


def in_figures(rows: Sequence[Comparison]) -> str:
    return with_latency([(row, values(row)) for row in rows])


def figures_sentence(rows: Sequence[Comparison]) -> str:
    """To follow a sentence about their workload."""
    return f" From '{rows[0]['reference']}' to '{rows[0]['profile']}': {in_figures(rows)}." if rows else ""


def bracketed(text: str) -> str:
    return f" ({text})" if text else ""


def in_terms_of(method: Method, text: str) -> str:
    """Where nothing is booted, a period stands in the place of a boot."""
    return text if method == "boots" else re.sub(r"\bboot(?=s?\b)", "period", text)


def index_contents(row: Comparison) -> str:
    """What stands behind a figure: its workload, or how many of which kind."""
    workloads = row.get("workloads", [row["workload"]])
    return workloads[0] if len(workloads) == 1 else f"{len(workloads)} {INDEX_NAMES[row['metric']]}"


def subject(row: Figure) -> str:
    """What a figure measured."""
    if "workloads" in row:
        return f"overall, {INDEX_NAMES[row['metric']]}"
    # "25% lower" needs to say what is.
    named = not row["primary"] or row["better"] == "lower"
    control = " (control)" if row["category"] == "control" and row["primary"] else ""
    return f"{row['workload']}{control}: {row['metric']}" if named else f"{row['workload']}{control}"


def place(row: Comparison, what: str) -> str:
    return what if row["scope"] == "cohort" else f"{what} on {row['name']}"


def verdict(row: Result) -> str:
    name = row["verdict"]
    if row["aa_check"]:
        return "A/A check" + (f", yet {name}" if name in ESTABLISHED else "")
    if name == "inconclusive" and row["cost_interval_percent"]:
        return f"inconclusive, cost at most {percent(row['cost_interval_percent'][1])}"
    return verdict_name(name)


def verdict_name(name: str) -> str:
    return {"costs_under_margin": "costs under the margin", "withheld": "no verdict"}.get(name, name)


def why_withheld(row: Comparison) -> str:
    """Sentences, or nothing for a row that has a verdict."""
    if "withheld" not in row:
        return ""
    if row["withheld"] == "period":
        return (
            "The profile cannot be told from the period, since no hosts took the profiles in another order at the "
            "same times. Let half of the hosts start on each."
        )
    text = f"{load_change(row)}, which is enough to change the verdict. Give the hosts equal, fixed weights."
    if row["load_change_percent"] * row["change_percent"] > 0:
        text += " A balancer that evens out utilisation sends faster hosts more, and then that is the gain."
    return text


def load_change(row: Comparison) -> str:
    change = row["load_change_percent"]
    amount = f"{percent(abs(change), decimals=1 if abs(change) >= 1 else 2)} {'more' if change > 0 else 'less'}"
    return f"A host had {amount} traffic under '{row['profile']}' than under '{row['reference']}'"


def metric_words(name: str) -> str:
    return re.sub(r"\bcpu\b", "CPU", words(name))


def how_measured(cohort: CohortEntry) -> str:
    """To stand beside its figures. Nothing for interleaved boots."""
    return CROSSOVER if cohort["design"] == "crossover" else METHODS[cohort["method"]]


def confounder(row: Result) -> str:
    hosts = row["confounded_hosts"]
    return "" if not hosts else "confounder" if row["scope"] == "host" else f"confounder on {count(hosts, 'host')}"


def flagged_verdict(row: Result) -> str:
    return ", ".join(filter(None, (verdict(row), confounder(row))))


def cost(row: Result) -> str:
    """The other reading of an established difference: the loss as a share of the faster profile's performance."""
    loss = row["cost_percent"] or 0
    return f"{row['cost_of']} costs {percent(loss)}" if row["verdict"] in ESTABLISHED and loss > 0 else ""


def other_side(row: Result | CostChange) -> str:
    """The profile whose performance a cost is a share of."""
    return row["profile"] if row["cost_of"] == row["reference"] else row["reference"]


def change(row: ChangeEntry) -> str:
    """What was done to a kernel command line."""
    edits = [*(f"+{token}" for token in row["added"]), *(f"-{token}" for token in row["removed"])]
    return " ".join((row["action"], row["result"], *edits))


def action(row: ActionEntry) -> str:
    return f"{count(len(row['hosts']), 'host')}: {row['action']}"


def rule(name: str, ids: Sequence[str]) -> str:
    return f"{name} ({', '.join(ids)})" if ids else name


_REPLICATION = (
    "The boot is the unit of replication. Each boot gives one score for each metric: the geometric mean of its "
    "runs, without the best and the worst. A host's estimate compares its boots, with any steady trend taken out. "
    "A cohort's, from three hosts up, compares its hosts. Cohorts are never averaged together."
)
_BY_HOSTS = (
    "A measurement gives each host one figure for each metric: the geometric mean of its runs, without the best and "
    "the worst. Against an earlier measurement, each host gives one difference, and is the unit of replication."
)


_BY_PERIODS = (
    "In a crossover each host and period gives one number, and the host is the unit of replication. The estimate "
    "takes out each host's own level, and what all hosts shared in each period. One host alone gives no result. "
    "There is no verdict where the sides' traffic differed enough to change it."
)


def _replication(cohort: CohortEntry) -> str:
    if cohort["design"] == "crossover":
        return _BY_PERIODS
    return _BY_HOSTS if cohort["method"] == "as_found" else in_terms_of(cohort["method"], _REPLICATION)


def method(margin_percent: float, cohorts: Collection[CohortEntry]) -> list[str]:
    return [
        *dict.fromkeys(map(_replication, cohorts)),
        "The overall figures are geometric means in which each tool has one vote and controls have none. "
        "A change is a share of the reference's performance, and a cost a share of the less protected or faster "
        "profile's: a cost of 29% and a gain of 41% are one result.",
        "Faster and slower mean a false discovery rate under 5%, after the Benjamini-Hochberg adjustment over all the "
        "workloads and profiles of a host or cohort. The 95% intervals shown are not adjusted. "
        f"Negligible means that the whole interval is within {margin_percent:g}% of zero. "
        "Inconclusive does not mean no cost, and an unreplicated figure may be noise.",
    ]
