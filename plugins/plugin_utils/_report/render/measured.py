# SPDX-License-Identifier: GPL-3.0-or-later
"""A measurement of hosts as they are, and what it says against an earlier one, in the words that all formats share."""

from collections.abc import Iterator

from ..._model.report import Altered, Effect, Level, Report, Update
from ..._statistics.estimates import FEWEST_COHORT_HOSTS
from ..._statistics.verdicts import ESTABLISHED
from .. import wording
from ..model import grouped
from ..wording import count, listing

NO_CONTROLS = "No unchanged host served as a control, so drift cannot be told from the update."
_VERSIONS = ("microcode", "kernel")
_LONGEST_STATES = 100


def updates(report: Report) -> list[Update]:
    return report["baseline"]["updates"] if report["baseline"] else []


def levels(report: Report) -> dict[str, list[Level]]:
    """By cohort: its own figures, or its hosts' where it has too few hosts for any."""
    every = report["measurement"]["levels"] if report["measurement"] else []
    alike = grouped(every, lambda row: (row["cohort"], row["workload"], row["metric"]))
    kept = (row for same in alike.values() for row in (same[:1] if same[0]["scope"] == "cohort" else same))
    return grouped(sorted(kept, key=lambda row: (row["scope"], row["name"])), lambda row: row["cohort"])


def what_changed(update: Update) -> str:
    hosts = (
        listing(update["hosts"]) if len(update["hosts"]) < FEWEST_COHORT_HOSTS else count(len(update["hosts"]), "host")
    )
    versions = [_altered(one) for one in update["changes"] if one["subject"] in _VERSIONS]
    states = [one for one in update["changes"] if one["subject"] not in _VERSIONS]
    whole = list(map(_altered, states))
    if len("".join(whole)) > _LONGEST_STATES:
        whole = [f"the state of {listing([one['subject'] for one in states])}"]
    if not update["changes"]:
        return f"No change of microcode, kernel or state on {hosts}"
    return f"Changed on {hosts}: {'; '.join(versions + whole)}"


def _altered(one: Altered) -> str:
    quote = str if one["subject"] in _VERSIONS else "'{}'".format
    before, after = (quote(text) if text else "unreported" for text in (one["before"], one["after"]))
    return f"{one['subject']} {before} to {after}"


def leading(update: Update) -> Effect | None:
    """An application if there is one, and of those the one that is shown to have moved most."""

    def rank(effect: Effect) -> tuple[int, bool, float]:
        kind = ("application", "micro", "control").index(effect["category"])
        return kind, effect["verdict"] not in ESTABLISHED, -abs(effect["change_percent"])

    return min((effect for effect in update["effects"] if effect["primary"]), key=rank, default=None)


def answer(update: Update) -> Iterator[str]:
    yield f"{what_changed(update)}."
    if not (effect := leading(update)):
        return
    own = [one for one in update["effects"] if one["workload"] == effect["workload"]]
    figures = wording.with_latency(
        [(one, wording.from_to(one["before_value"], one["value"], one["unit"])) for one in own]
    )
    if effect["interval_percent"]:
        certainty = f" (95% interval {wording.interval(effect)}), {wording.verdict_name(effect['verdict'])}"
    else:
        certainty = ", unreplicated: too few hosts for an interval"
    marks = (
        " A confounder was flagged." * bool(effect["confounded_hosts"]) + " The CPU is emulated." * effect["emulated"]
    )
    yield f"{effect['workload']}: {figures}. That is {wording.movement(effect)}{certainty}.{marks}"
    yield _controls(update, effect)


def _controls(update: Update, effect: Effect) -> str:
    if not update["changes"]:
        return "So any difference is drift, or a change that the hosts cannot see, such as their hypervisor's."
    if effect["drift_percent"] is None:
        return NO_CONTROLS
    controls = count(effect["control_hosts"], "unchanged host")
    drift = wording.percent(effect["drift_percent"], "+")
    return f"The performance of {controls} moved by {drift}, and that drift is taken out of the change."
