# SPDX-License-Identifier: GPL-3.0-or-later
"""The tables that the page, the Markdown and the terminal share, as plain text that each of them escapes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ..._model import report as content
from ..._model.report import Report
from .. import wording
from ..analyse.exposure import UNSAFE_STATES
from ..analyse.protection import SAFE_STATES
from ..model import grouped
from ..wording import listing, percent, words
from . import overview

Row = TypeVar("Row", bound=content.Paired)

MOST_ROWS = 200
_FIGURES = (
    "Change",
    "95% interval",
    "Cost when on",
    "Share",
    "Before",
    "Now",
    "Figures",
    "Figure",
    "Range of hosts",
    "Drift",
)


class Table(NamedTuple):
    headers: Sequence[str]
    rows: list[list[str]]
    figures: list[bool]
    """Which columns are set flush right."""
    left_out: int

    def __bool__(self) -> bool:
        return bool(self.rows)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], figures: Sequence[str] = _FIGURES) -> Table:
    """Without the columns that are empty throughout."""
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    kept = [column for column in range(len(headers)) if any(row[column] for row in cells)]
    return Table(
        [headers[column] for column in kept],
        [[row[column] for column in kept] for row in cells[:MOST_ROWS]],
        [headers[column] in figures for column in kept],
        max(0, len(cells) - MOST_ROWS),
    )


def hosts(names: Sequence[str]) -> str:
    return listing(names, 3) if len(names) <= 4 else f"{len(names):,} hosts: {listing(names, 3)}"


def _figures(row: content.Result) -> list[str]:
    return [wording.movement(row), wording.interval(row), wording.flagged_verdict(row)]


def comparisons(rows: Sequence[content.Comparison]) -> Table:
    whole = "cohort" if any(row["scope"] == "host" for row in rows) else ""
    cells = (
        (
            row["name"] if row["scope"] == "host" else whole,
            wording.subject(row),
            wording.values(row),
            *_figures(row),
            wording.cost(row),
        )
        for row in rows
    )
    return table(("Host", "Workload", "Figures", "Change", "95% interval", "Verdict", "In other words"), cells)


def levels(rows: Sequence[content.Level]) -> Table:
    whole = "cohort" if any(row["scope"] == "host" for row in rows) else ""
    cells = (
        (
            row["name"] if row["scope"] == "host" else whole,
            wording.subject(row),
            wording.amounts([row["value"]], row["unit"]),
            wording.amounts(row["range"], row["unit"]) if row["range"] else "",
        )
        for row in rows
    )
    return table(("Host", "Workload", "Figure", "Range of hosts"), cells)


def effects(rows: Sequence[content.Effect]) -> Table:
    cells = (
        (
            wording.subject(row),
            wording.from_to(row["before_value"], row["value"], row["unit"]),
            wording.movement(row),
            wording.interval(row),
            wording.verdict_name(row["verdict"]) + ", confounder" * bool(row["confounded_hosts"]),
            "" if row["drift_percent"] is None else percent(row["drift_percent"], "+"),
        )
        for row in rows
    )
    return table(("Workload", "Figures", "Change", "95% interval", "Verdict", "Drift"), cells)


def altered(update: content.Update) -> Table:
    rows = ((one["subject"], one["before"] or "unreported", one["after"] or "unreported") for one in update["changes"])
    return table(("What", "Was", "Is"), rows)


def cohorts(views: Sequence[overview.CohortView]) -> Table:
    """Every cohort's headline, for a fleet that has too many to read one by one."""
    rows = (
        (
            view.cohort["name"] + (f": {row['name']}" if row["scope"] == "host" else ""),
            f"{view.cohort['size']:,}" if row["scope"] == "cohort" else "1",
            f"{row['profile']} against {row['reference']}, performance of {wording.index_contents(row)}"
            + (", emulated" if row["emulated"] else "")
            + (", at run time" if view.cohort["method"] != "boots" else ""),
            wording.in_figures(view.deciding.behind(row)),
            *_figures(row),
            wording.cost(row),
        )
        for view in views
        for contrast in view.headline_contrasts()
        for row in view.deciding.headline(contrast["profile"])
    )
    headers = ("Cohort", "Hosts", "Compared", "Figures", "Change", "95% interval", "Verdict", "In other words")
    return table(headers, rows, ("Hosts", *_FIGURES))


def state_changes(changes: Sequence[content.StateChange], reference: str, profile: str) -> Table:
    rows = ((one["name"], one["reference"] or "not reported", one["profile"] or "not reported") for one in changes)
    return table(("Status", f"Under {reference}", f"Under {profile}"), rows)


def counters(cohort: content.CohortEntry) -> Table:
    profiles = list(cohort["profiles"])
    rows = (
        (one["workload"], one["counter"], *(wording.quantity(one["values"].get(profile)) for profile in profiles))
        for one in cohort["counters"]
    )
    return table(("Workload", "Counter", *profiles), rows, profiles)


def confounders(cohort: content.CohortEntry) -> Table:
    rows = ((one["text"], listing(one["workloads"] or ["all"]), hosts(one["hosts"])) for one in cohort["confounders"])
    return table(("Confounder", "Workloads", "Hosts"), rows)


def steps(attribution: content.Attribution) -> Table:
    rows = []
    for step in attribution["steps"]:
        opens = "; ".join(map(vulnerability, step["opens"])) or "nothing that the kernel reports"
        rows.append((step["step"], step["profile"], opens))
    return table(("Step", "Profile", "Opens"), rows)


def vulnerability(one: content.Protection) -> str:
    return one["title"] + (f" ({', '.join(one['cves'])})" if one["cves"] else "")


def share(step: content.StepResult) -> str:
    return "" if step["share_percent"] is None else f"{round(step['share_percent'])}%"


def step_cost(step: content.Result) -> str:
    """What having a step on costs, as a share of the performance with it off."""
    return percent(step["cost_percent"]) if step["verdict"] == "faster" and step["cost_percent"] is not None else ""


def waterfall(one: content.Waterfall) -> Table:
    total = one["total"]
    rows = [
        (step["step"], wording.values(step, total["unit"]), *_figures(step), step_cost(step), share(step))
        for step in one["steps"]
    ]
    headers = ("Step turned off", "Figures", "Change", "95% interval", "Verdict", "Cost when on", "Share")
    return table(headers, [*rows, ("All steps", wording.values(total), *_figures(total), step_cost(total), "")])


def passed_over(recommendation: content.Recommendation) -> Table:
    return table(("Passed over", "Why"), ((one["profile"], one["reason"]) for one in recommendation["passed_over"]))


def remedies(report: Report) -> Table:
    rows = []
    for one, finding, names in overview.open_findings(report):
        remedy = (finding["remedy"]["kind"], finding["remedy"]["text"]) if finding["remedy"] else ("", "")
        rows.append((vulnerability(one), finding["state"], finding["hole"] or finding["text"], *remedy, hosts(names)))
    return table(("Vulnerability", "State", "Detail", "Needs", "What to do", "Hosts"), rows)


def actions(rows: Sequence[content.ActionEntry]) -> Table:
    cells = ((wording.action(one), listing(one["subjects"], 8), listing(one["hosts"], 8)) for one in rows)
    return table(("To do", "For", "Hosts"), cells)


def advisories(report: Report) -> Table:
    rows = (
        (vulnerability(one), finding["state"], finding["text"], finding["action"], one["date"], hosts(finding["hosts"]))
        for one, finding in overview.open_advisories(report)
    )
    return table(("Vulnerability", "State", "Detail", "What to do", "Lists as of", "Hosts"), rows)


def host_groups(report: Report) -> Table:
    rows = []
    for group in report["exposure"]["groups"]:
        unsafe = [", ".join(name for name, own in group["states"].items() if own == state) for state in UNSAFE_STATES]
        safe = sum(state in SAFE_STATES for state in group["states"].values())
        rows.append((group["name"], hosts(group["hosts"]), *unsafe, f"{safe} of {len(group['states'])}"))
    return table(("Like hosts", "Hosts", *map(str.capitalize, UNSAFE_STATES), "Mitigated or not affected"), rows)


def microcode(report: Report) -> Table:
    rows = []
    for model in report["exposure"]["microcode"]:
        across = "not uniform" if model["differs"] else ""
        for one in model["revisions"]:
            rows.append((model["cpu"], one["running"], one["on_disk"], one["status"], across, hosts(one["hosts"])))
    return table(("CPU", "Running", "On disk", "State", "Across the model", "Hosts"), rows)


def cve(answer: content.CveHosts) -> Table:
    answers = {"exposed": answer["exposed"], "unknown": answer["unknown"], "mitigated or not affected": answer["safe"]}
    rows = (
        (label, f"{len(names):,}", listing(names, 4 if names is answer["safe"] else MOST_ROWS))
        for label, names in answers.items()
        if names
    )
    return table(("State", "Count", "Hosts"), rows, ["Count"])


def policy_findings(policy: content.Compliance) -> Table:
    rows = (
        (
            words(one["status"]),
            wording.rule(one["rule"] or "", one.get("ids", ())),
            one["subject"],
            one["reason"],
            hosts(one["hosts"]),
        )
        for one in policy["findings"]
    )
    return table(("State", "Rule", "Subject", "Reason", "Hosts"), rows)


def expiries(policy: content.Compliance) -> Table:
    rows = (
        (words(one["state"]), one["expires"], one["subject"], one["approved_by"], hosts(one["hosts"]))
        for one in policy["expiries"]
    )
    return table(("State", "Last day", "Exception for", "Approved by", "Hosts"), rows)


def readiness(fleet: content.FleetReadiness) -> Table:
    rows = (
        (words(one["status"]), one["tried_by"], " ".join(one["obstacles"]), hosts(one["hosts"]))
        for one in fleet["groups"]
    )
    return table(("State", "Tried by", "What stands in the way", "Hosts"), rows)


def remarks(rows: Sequence[content.Remark], header: str) -> Table:
    return table((header, "Hosts"), ((one["text"], hosts(one["hosts"])) for one in rows))


def changes(report: Report) -> Table:
    rows = []
    for one in report["changes"]:
        added, removed = " ".join(one["added"]), " ".join(one["removed"])
        rows.append((one["result"], one["action"], added, removed, one["reason"], hosts(one["hosts"])))
    return table(("State", "Action", "Added", "Removed", "Reason", "Hosts"), rows)


def without_result(report: Report) -> Table:
    rows = ((status, reason, hosts(names)) for status, reason, names in overview.without_result(report))
    return table(("State", "Reason", "Hosts"), rows)


def problems(report: Report) -> Table:
    rows = (
        (wording.PROBLEM_NAMES[one["kind"]], one["subject"], one["reason"], hosts(one["hosts"]))
        for one in report["problems"]
    )
    return table(("What", "Which", "Reason", "Hosts"), rows)


def baseline_changes(baseline: content.Baseline) -> Table:
    rows = (
        (one["subject"], words(one["before"]), words(one["after"]), hosts(one["hosts"])) for one in baseline["changes"]
    )
    return table(("What", "Was", "Is", "Hosts"), rows)


def _placed(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each row with its host or cohort, which is named only where it changes."""
    for same in grouped(rows, lambda row: (row["name"], row["emulated"])).values():
        yield same[0]["name"] + (" (emulated)" if same[0]["emulated"] else ""), same[0]
        yield from (("", row) for row in same[1:])


def baseline_speed(baseline: content.Baseline) -> Table:
    rows = []
    for where, row in _placed(baseline["speed"]):
        what = f"{row['workload']}: {row['metric']}" if row["better"] == "lower" else row["workload"]
        figures = wording.movement(row), wording.interval(row), wording.verdict_name(row["verdict"])
        rows.append(
            (where, row["profile"], what, wording.from_to(row["before_value"], row["value"], row["unit"]), *figures)
        )
    return table(("Where", "Profile", "Workload", "Figures", "Change", "95% interval", "Verdict"), rows)


def baseline_cost(baseline: content.Baseline) -> Table:
    rows = []
    for where, row in _placed(baseline["cost"]):
        sides = f"{row['cost_of']} against {wording.other_side(row)}"
        before, now = percent(row["cost_before_percent"]), percent(row["cost_percent"])
        rows.append((where, sides, row["workload"], before, now, row["verdict"]))
    return table(("Where", "Cost of", "Workload", "Before", "Now", "Verdict"), rows)


def baseline_unpaired(baseline: content.Baseline) -> Table:
    rows = ((one["workload"], one["reason"], hosts(one["hosts"])) for one in baseline["unpaired"])
    return table(("Not compared", "Why", "Hosts"), rows)


def runs(report: Report) -> Table:
    rows = []
    for run in report["runs"]:
        provenance = "; ".join(f"{words(key)}: {value}" for key, value in run["provenance"].items() if value)
        rows.append((run["id"], run["playbook"], run["time"], f"{run['hosts']:,}", provenance))
    return table(("Run", "Kind", "Started", "Hosts", "Provenance"), rows, ["Hosts"])
