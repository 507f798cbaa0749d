# SPDX-License-Identifier: GPL-3.0-or-later
"""What changed since an earlier report. Hosts are matched by name, since an update moves them to another cohort."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, get_args

from ..._model import report as content
from ..._model.report import Report
from ..._statistics import estimates, verdicts
from ..._statistics.estimates import FEWEST_COHORT_HOSTS, Estimate, cohort_estimate, mean
from ..._statistics.student import critical_value
from ..model import by_hosts, collected, grouped
from .as_found.updates import updates_since
from .comparisons import change, logarithm, typical
from .setups import mismatch, setups_by_host

_Pair = tuple[content.Comparison, content.Comparison]
"""One host's comparison, or a crossover's, in the earlier report and in this one."""
_Side = Literal["reference", "profile"]


def since(earlier: Report, report: Report) -> content.Baseline:
    common = [name for name in report["hosts"] if name in earlier["hosts"]]
    pairs, unpaired = _pairs(earlier, report)
    updates, unmeasured = updates_since(earlier, report)
    once = list({(new["name"], new["cohort"], new["workload"]): (old, new) for old, new in pairs}.values())
    return {
        "runs": [{"id": run["id"], "time": run["time"]} for run in earlier["runs"]],
        "hosts_in_both": len(common),
        "new_hosts": [name for name in report["hosts"] if name not in earlier["hosts"]],
        "missing_hosts": [name for name in earlier["hosts"] if name not in report["hosts"]],
        "changes": by_hosts(_host_changes(earlier, report, common)),
        "unpaired": unpaired + unmeasured,
        "speed": [{**row, **moved} for row, moved in _speeds(once, "reference", "reference", earlier, report)],
        "cost": list(_cost_changes(pairs, earlier, report)),
        "updates": updates,
    }


def _host_changes(earlier: Report, report: Report, hosts: list[str]) -> Iterator[content.HostChange]:
    states = [
        {host: group["states"] for group in one["exposure"]["groups"] for host in group["hosts"]}
        for one in (earlier, report)
    ]
    for host in hosts:
        for what in ("microcode", "kernel", "policy"):
            before, after = earlier["hosts"][host][what], report["hosts"][host][what]
            if before and after and before != after:
                yield {"kind": what, "subject": what, "before": before, "after": after, "hosts": [host]}
        old, new = states[0].get(host), states[1].get(host)
        if old is not None and new is not None and old != new:
            for name in sorted({*old, *new}):
                before, after = old.get(name, "unreported"), new.get(name, "unreported")
                if before != after:
                    yield {"kind": "exposure", "subject": name, "before": before, "after": after, "hosts": [host]}


def _pairs(earlier: Report, report: Report) -> tuple[list[_Pair], list[content.Unpaired]]:
    """The comparisons that both reports made with equal settings, and why the others of their common hosts are not."""

    def key(host: str, row: content.Comparison) -> tuple[str, ...]:
        return host, row["reference"], row["profile"], row["workload"], row["metric"], row["unit"], row["better"]

    namesakes = collected((key(host, row), row) for host, row in _primaries(earlier))
    measured_before = {host for host, __ in _primaries(earlier)}
    old_setups, new_setups = setups_by_host(earlier), setups_by_host(report)
    pairs: dict[int, _Pair] = {}
    unpaired: list[content.Unpaired] = []
    for host, new in _primaries(report):
        reason: str | None = "The earlier run did not compare these profiles by this workload and metric."
        for old in namesakes.get(key(host, new), ()):
            if old["scope"] != new["scope"]:
                reason = "Only one of the runs is a crossover."
            elif "withheld" in old or "withheld" in new:
                reason = "One of the runs has no verdict on it."
            elif (old["cohort"], host) in old_setups:
                setups = old_setups[old["cohort"], host], new_setups[new["cohort"], host]
                reason = mismatch(*setups, new["workload"], (new["reference"], new["profile"]))
            else:
                reason = "The earlier report.json does not hold its settings. Give that run's folder, with its records."
            if not reason:
                # A crossover's comparison comes once for each of its hosts.
                pairs.setdefault(id(new), (old, new))
                break
        if reason and host in measured_before:
            unpaired.append({"workload": new["workload"], "reason": reason, "hosts": [host]})
    return list(pairs.values()), by_hosts(unpaired)


def _primaries(report: Report) -> Iterator[tuple[str, content.Comparison]]:
    """Each with the host that it speaks for. The hosts of a crossover have only their cohort's."""
    crossovers = {one["name"]: one["hosts"] for one in report["cohorts"] if one.get("design") == "crossover"}
    for row in report["comparisons"]:
        if row["primary"]:
            hosts = [row["name"]] if row["scope"] == "host" else crossovers.get(row["cohort"], [])
            yield from ((host, row) for host in hosts)


def _estimate(row: content.Comparison) -> Estimate:
    difference = logarithm(row["change_percent"])
    if not row["interval_percent"]:
        return Estimate(difference)
    degrees = row["degrees_of_freedom"]
    return Estimate(difference, (logarithm(row["interval_percent"][1]) - difference) / critical_value(degrees), degrees)


def _speed(pair: _Pair, side: _Side, earlier: Report, report: Report) -> Estimate:
    """A profile now against itself then: how a microcode or kernel update is measured."""
    scores, in_one_boot = [], False
    for row, one in zip(pair, (earlier, report), strict=True):
        methods = {cohort["name"]: cohort.get("method", "boots") for cohort in one["cohorts"]}
        in_one_boot |= methods[row["cohort"]] != "boots"
        sign = 1 if row["better"] == "higher" else -1
        boots = [boot for boot in one["hosts"][row["name"]]["boots"] if boot["cohort"] == row["cohort"]]
        own = [boot["values"] for boot in boots if boot["profile"] == row[side]]
        scores.append([sign * math.log(values[row["workload"]]) for values in own if row["workload"] in values])
    estimate = estimates.unpaired_estimate(*scores)
    # Periods of one boot say nothing of how the next boot differs.
    return Estimate(estimate.difference) if in_one_boot else estimate


def _speeds(
    pairs: list[_Pair], by: _Side, side: _Side, earlier: Report, report: Report
) -> Iterator[tuple[content.Paired, content.Moved]]:
    """How `side` moved, with a row for each profile that is on the side `by`."""
    key: Literal["reference_value", "profile_value"] = "reference_value" if side == "reference" else "profile_value"
    # The speeds in two crossovers differ mostly by their days' traffic.
    pairs = [(old, new) for old, new in pairs if new["scope"] == "host"]
    found = _judged(pairs, by, lambda pair: _speed(pair, side, earlier, report), report["margin_percent"])
    for row, own, estimate, verdict in found:
        before, now = (typical([pair[when][key] for pair in own]) for when in (0, 1))
        moved: content.Moved = {
            **change(estimate),
            "verdict": verdict,
            "unit": own[0][1]["unit"],
            "before_value": before,
            "value": now,
        }
        yield row, moved


def _cost_changes(pairs: list[_Pair], earlier: Report, report: Report) -> Iterator[content.CostChange]:
    margin = report["margin_percent"]
    found = _judged(pairs, "profile", lambda pair: estimates.change_between(*map(_estimate, pair)), margin)
    both: tuple[_Side, ...] = get_args(_Side)
    speeds = ((side, *one) for side in both for one in _speeds(pairs, "profile", side, earlier, report))
    sides = collected((repr(row), (row[side], moved)) for side, row, moved in speeds)
    for row, own, estimate, speed in found:
        gains = [mean([logarithm(pair[side]["change_percent"]) for pair in own]) for side in (0, 1)]
        payers = {new["cost_of"] for __, new in own}
        slower = row["reference"] if gains[1] > 0 else row["profile"]
        payer = (payers.pop() if len(payers) == 1 else None) or slower
        before, after = (round(verdicts.cost_percent(one if payer == row["reference"] else -one), 4) for one in gains)
        yield {
            **row,
            "cost_of": payer,
            "cost_before_percent": before,
            "cost_percent": after,
            **change(estimate),
            "verdict": _cost_verdict(speed, rose=after > before),
            "sides": dict(sides.get(repr(row), ())),
        }


def _cost_verdict(verdict: content.SpeedVerdict, rose: bool) -> content.CostVerdict:
    if verdict == "faster" or verdict == "slower":
        return "rose" if rose else "fell"
    return verdict if verdict == "negligible" or verdict == "unreplicated" else "inconclusive"


def _judged(
    pairs: list[_Pair], side: _Side, measure: Callable[[_Pair], Estimate], margin: float
) -> Iterator[tuple[content.Paired, list[_Pair], Estimate, content.SpeedVerdict]]:
    """What moved for each cohort, or for each of its hosts where it has too few."""
    found: list[tuple[content.Paired, list[_Pair], Estimate]] = []
    for same in grouped(pairs, lambda pair: (pair[1]["cohort"], pair[1][side], pair[1]["workload"])).values():
        pooled = len(same) >= FEWEST_COHORT_HOSTS
        for own in [same] if pooled else [[pair] for pair in same]:
            new = own[0][1]
            estimate = cohort_estimate([measure(pair).difference for pair in own]) if pooled else measure(own[0])
            row: content.Paired = {
                "scope": "cohort" if pooled else new["scope"],
                "name": new["cohort" if pooled else "name"],
                "hosts": new.get("hosts", len(own)),
                "profile": new[side],
                "reference": new["reference"],
                "workload": new["workload"],
                "metric": new["metric"],
                "better": new["better"],
                "emulated": any(one["emulated"] for pair in own for one in pair),
            }
            found.append((row, own, estimate))
    for family in grouped(found, lambda entry: entry[0]["name"]).values():
        q_values = verdicts.adjusted([entry[2].probability() for entry in family])
        for (row, own, estimate), q_value in zip(family, q_values, strict=True):
            yield row, own, estimate, verdicts.verdict(estimate, q_value, margin)
