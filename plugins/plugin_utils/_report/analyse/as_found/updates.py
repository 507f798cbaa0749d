# SPDX-License-Identifier: GPL-3.0-or-later
"""What an update did, from a measurement before it and one after. The host is the unit of replication."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...._model.report import Altered, Effect, Level, Measurement, Report, Unpaired, Update
from ...._statistics import verdicts
from ...._statistics.estimates import Estimate, cohort_estimate, controlled_estimate, mean
from ...model import by_hosts, grouped
from ..comparisons import change, percentages, typical
from ..setups import mismatch, setups_by_host

_NOT_A_MEASUREMENT = "The earlier run is not one of mitigation_measure.yml, or did not measure this host."
_NOT_MEASURED = "The earlier run has no figure of this workload and metric."


class _Pair(NamedTuple):
    """One host's figure in the earlier report, and in this one."""

    old: Level
    new: Level

    @property
    def difference(self) -> float:
        return math.log(self.new["value"] / self.old["value"]) * (1 if self.new["better"] == "higher" else -1)


def updates_since(earlier: Report, report: Report) -> tuple[list[Update], list[Unpaired]]:
    """Hosts that were alike and changed alike are one update, the largest first. The unchanged ones come last."""
    if not (now := report.get("measurement")):
        return [], []
    then = earlier.get("measurement") or Measurement(states=[], levels=[])
    pairs, unpaired = _pairs(then, now, earlier, report)
    old_states, new_states = (
        {(one["cohort"], host): one["state"] for one in side["states"] for host in one["hosts"]} for side in (then, now)
    )
    changes = {
        new["name"]: _altered(old_states[old["cohort"], old["name"]], new_states[new["cohort"], new["name"]])
        for old, new in {pair.new["name"]: pair for pair in pairs}.values()
    }
    controls = grouped((pair for pair in pairs if not changes[pair.new["name"]]), lambda pair: _key(pair.new))
    alike = grouped(pairs, lambda pair: (pair.old["cohort"], pair.new["cohort"], repr(changes[pair.new["name"]])))
    updates: list[Update] = []
    for own in alike.values():
        altered = changes[own[0].new["name"]]
        updates.append(
            {
                "cohort": own[0].new["cohort"],
                "hosts": sorted({pair.new["name"] for pair in own}),
                "changes": altered,
                "effects": _effects(own, controls if altered else {}, report["margin_percent"]),
            }
        )
    return sorted(updates, key=lambda one: (not one["changes"], -len(one["hosts"]))), unpaired


def _key(level: Level) -> tuple[str, ...]:
    return level["workload"], level["metric"], level["unit"], level["better"]


def _pairs(then: Measurement, now: Measurement, earlier: Report, report: Report) -> tuple[list[_Pair], list[Unpaired]]:
    before = {(one["name"], _key(one)): one for one in then["levels"] if one["scope"] == "host"}
    measured = {host for host, __ in before}
    old_setups, new_setups = setups_by_host(earlier), setups_by_host(report)
    pairs: dict[tuple[str, tuple[str, ...]], _Pair] = {}
    unpaired: list[Unpaired] = []
    for new in (one for one in now["levels"] if one["scope"] == "host" and one["name"] in earlier["hosts"]):
        host = new["name"]
        reason: str | None = _NOT_MEASURED if host in measured else _NOT_A_MEASUREMENT
        if old := before.get((host, _key(new))):
            reason = mismatch(old_setups[old["cohort"], host], new_setups[new["cohort"], host], new["workload"])
        if old and not reason:
            # A host that merged runs have put in two cohorts still counts once.
            pairs[host, _key(new)] = _Pair(old, new)
        elif reason and new["primary"]:
            unpaired.append({"workload": new["workload"], "reason": reason, "hosts": [host]})
    return list(pairs.values()), by_hosts(unpaired)


def _altered(old: dict[str, str], new: dict[str, str]) -> list[Altered]:
    return [
        {"subject": name, "before": old.get(name), "after": new.get(name)}
        for name in new | old
        if old.get(name) != new.get(name)
    ]


def _effects(pairs: list[_Pair], controls: dict[tuple[str, ...], list[_Pair]], margin: float) -> list[Effect]:
    found: list[tuple[list[_Pair], list[_Pair], Estimate]] = []
    for key, own in grouped(pairs, lambda pair: _key(pair.new)).items():
        unchanged = controls.get(key, [])
        unchanged = [pair for pair in unchanged if pair.old["cohort"] == own[0].old["cohort"]] or unchanged
        differences = _differences(own)
        estimate = (
            controlled_estimate(differences, _differences(unchanged)) if unchanged else cohort_estimate(differences)
        )
        found.append((own, unchanged, estimate))
    effects = []
    for family in grouped(found, lambda entry: entry[0][0].new["primary"]).values():
        q_values = verdicts.adjusted([estimate.probability() for *__, estimate in family])
        effects += [_effect(*entry, q_value, margin) for entry, q_value in zip(family, q_values, strict=True)]
    return effects


def _differences(pairs: Sequence[_Pair]) -> list[float]:
    return [pair.difference for pair in pairs]


def _effect(
    own: list[_Pair], controls: list[_Pair], estimate: Estimate, q_value: float | None, margin: float
) -> Effect:
    first = own[0].new
    return {
        "workload": first["workload"],
        "metric": first["metric"],
        "unit": first["unit"],
        "better": first["better"],
        "primary": first["primary"],
        "category": first["category"],
        "emulated": first["emulated"],
        "confounded_hosts": sum(any(level["confounded_hosts"] for level in pair) for pair in own + controls),
        "hosts": len(own),
        "before_value": typical([pair.old["value"] for pair in own]),
        "value": typical([pair.new["value"] for pair in own]),
        **change(estimate),
        "verdict": verdicts.verdict(estimate, q_value, margin),
        "control_hosts": len(controls),
        "drift_percent": percentages([mean(_differences(controls))])[0] if controls else None,
    }
