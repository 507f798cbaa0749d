# SPDX-License-Identifier: GPL-3.0-or-later
"""The sentences and tables of what changed since an earlier run."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from ...._model import report as content
from ...._model.report import Report
from ...._statistics.verdicts import ESTABLISHED
from ... import wording
from ...model import collected, grouped
from ...wording import count, listing, percent, words
from ..overview import Statement, as_time
from ..tables import Table, table
from .selections import Cell, named, noted

Row = TypeVar("Row", bound=content.Paired)


def earlier_run(baseline: content.Baseline) -> str:
    """Its name and date. Of merged runs, the newest."""
    if not baseline["runs"]:
        return "the earlier run"
    *others, last = baseline["runs"]
    when = f" of {as_time(last['time'])}" if last["time"] else ""
    return f"run {last['id']}{when}" + (f", and {len(others):,} before it" if others else "")


def statements(report: Report) -> Iterator[Statement]:
    if not (baseline := report["baseline"]):
        return
    if report["measurement"] and baseline["hosts_in_both"]:
        for one in baseline["unpaired"][:2]:
            yield Statement("warn", f"{one['workload']} on {listing(one['hosts'])} is not compared. {one['reason']}")
        if len(report["cohorts"]) == len({one["cohort"] for one in report["measurement"]["states"]}):
            return
    if not baseline["hosts_in_both"]:
        yield Statement("warn", "The earlier run has no host in common with this one, so nothing was compared.")
        return
    hosts = collected((change["kind"], host) for change in baseline["changes"] for host in change["hosts"])
    parts = [f"{kind} changed on {count(len(set(own)), 'host')}" for kind, own in hosts.items()]
    moved = {
        "speed fell": {row["workload"] for row in baseline["speed"] if row["verdict"] == "slower"},
        "speed rose": {row["workload"] for row in baseline["speed"] if row["verdict"] == "faster"},
        "the cost rose": {row["workload"] for row in baseline["cost"] if row["verdict"] == "rose"},
        "the cost fell": {row["workload"] for row in baseline["cost"] if row["verdict"] == "fell"},
    }
    parts += [f"{phrase} for {listing(sorted(workloads), 2)}" for phrase, workloads in moved.items() if workloads]
    if workloads := sorted({row["workload"] for row in baseline["unpaired"]}):
        parts.append(f"{listing(workloads, 2)} could not be compared for want of equal settings")
    text = f"Since {earlier_run(baseline)} (before and after, not balanced)"
    yield Statement("warn" if parts else "plain", f"{text}: {'; '.join(parts) or 'no change is established'}.")
    yield from _largest_move(baseline)


def _largest_move(baseline: content.Baseline) -> Iterator[Statement]:
    moved_costs = [row for row in baseline["cost"] if row["verdict"] in ("rose", "fell")]
    moved_speeds = [row for row in baseline["speed"] if row["verdict"] in ESTABLISHED]
    if cost := max(moved_costs, key=lambda row: abs(row["cost_percent"] - row["cost_before_percent"]), default=None):
        size = " to ".join(map(wording.percent, (cost["cost_before_percent"], cost["cost_percent"])))
        text = f"The cost of '{cost['cost_of']}' moved most for {_where(cost)}: it {cost['verdict']} from {size}"
        yield Statement("warn", f"{text}, and {_which_moved(cost)}.")
    elif speed := max(moved_speeds, key=lambda row: abs(row["change_percent"]), default=None):
        figures = wording.from_to(speed["before_value"], speed["value"], speed["unit"])
        text = f"The speed of '{speed['profile']}' moved most for {_where(speed)}"
        yield Statement("warn", f"{text}: {figures}, or {wording.movement(speed)}.")


def _where(row: content.Paired) -> str:
    hosts = row["name"] if row["scope"] == "host" else count(row["hosts"], "host")
    return f"{row['workload']} on {hosts}" + " (emulated)" * row["emulated"]


def _which_moved(row: content.CostChange) -> str:
    if not row["sides"]:
        return "a crossover cannot tell which profile moved"
    moved = [
        f"'{name}' became {side['verdict']} ({wording.percent(side['change_percent'], '+')})"
        for name, side in row["sides"].items()
        if side["verdict"] in ESTABLISHED
    ]
    return " and ".join(moved) or "neither profile is shown to have moved"


def changes(baseline: content.Baseline) -> Table:
    rows = []
    for one in baseline["changes"]:
        what, before, after = one["subject"], words(one["before"]), words(one["after"])
        changed = noted(f"Since the earlier run, {what} went from {before} to {after}.", one["hosts"])
        rows.append((what, before, after, named(changed)))
    return table(("What", "Was", "Is", "Hosts"), rows)


def _placed(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each row with its host or cohort, which is named only where it changes."""
    for same in grouped(rows, lambda row: (row["name"], row["emulated"])).values():
        yield same[0]["name"] + (" (emulated)" if same[0]["emulated"] else ""), same[0]
        yield from (("", row) for row in same[1:])


def speeds(baseline: content.Baseline) -> Table:
    rows = []
    for where, row in _placed(baseline["speed"]):
        what = f"{row['workload']}: {row['metric']}" if row["better"] == "lower" else row["workload"]
        figures = wording.movement(row), wording.interval(row), wording.verdict_name(row["verdict"])
        rows.append(
            (where, row["profile"], what, wording.from_to(row["before_value"], row["value"], row["unit"]), *figures)
        )
    return table(("Where", "Profile", "Workload", "Figures", "Change", "95% interval", "Verdict"), rows)


def costs(baseline: content.Baseline) -> Table:
    rows = []
    for where, row in _placed(baseline["cost"]):
        before, now = row["cost_before_percent"], row["cost_percent"]
        points = f"{round(now, 1) - round(before, 1):+.1f} points"
        sides = [
            f"{name} {wording.from_to(side['before_value'], side['value'], side['unit'])}"
            for name, side in row["sides"].items()
        ]
        rows.append(
            (
                where,
                Cell(row["workload"], f"cost of {row['cost_of']} against {wording.other_side(row)}"),
                Cell(f"{percent(before)} to {percent(now)}", points),
                row["verdict"],
                Cell(_which_moved(row), "; ".join(sides)),
            )
        )
    return table(("Where", "Workload", "Then and now", "Verdict", "Which side moved"), rows, ["Then and now"])


def unpaired(baseline: content.Baseline) -> Table:
    rows = (
        (
            one["workload"],
            one["reason"],
            named(noted(f"{one['workload']} is not compared. {one['reason']}", one["hosts"])),
        )
        for one in baseline["unpaired"]
    )
    return table(("Not compared", "Why", "Hosts"), rows)


def runs(baseline: content.Baseline) -> Table:
    rows = ((run["id"], run["time"] and as_time(run["time"])) for run in baseline["runs"])
    return table(("Earlier run", "Started"), rows)
