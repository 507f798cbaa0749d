# SPDX-License-Identifier: GPL-3.0-or-later
"""Reduces the records of runs, and of one host, to what a report needs."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from typing import Any

from .._design import fact, planning_cohort
from .._records import Record
from .model import Host, Json, Series, grouped
from .protection import OWN_SETTINGS
from .series import read_boots

INTERRUPTED = "The run was interrupted before this host finished."

_KEPT_FACTS = ("architecture", "cpu", "smt", "virtual", "microcode", "vulnerabilities")
_KEPT_PROFILE = ("parameters", "ladder", *OWN_SETTINGS)


def collate_runs(records: list[Record]) -> dict[str, Json]:
    """Each run by its id, oldest first. A resumed run has several records: the last counts, with the hosts of all."""
    runs: dict[str, Json] = {}
    for record in sorted((record for record in records if record.get("kind") == "run"), key=_when):
        earlier = runs.get(record["run"], {"time": record["time"], "hosts": {}, "warnings": []})
        runs[record["run"]] = {
            "id": record["run"],
            "time": earlier["time"],
            "playbook": record.get("playbook"),
            "hosts": {**earlier["hosts"], **(record.get("hosts") or {})},
            "options": record.get("options") or {},
            "provenance": record.get("provenance") or {},
            "warnings": earlier["warnings"] + (record.get("warnings") or []),
        }
    return runs


def _when(record: Record) -> tuple[str, str]:
    return record["time"] or "", record["run"]


def _common_part(plan: Record) -> Json:
    """What like hosts have in common: not, say, the whole command line, which names each one's root device."""
    return {
        "reference": plan["reference"],
        "profiles": {
            name: {key: profile[key] for key in _KEPT_PROFILE if profile.get(key)}
            for name, profile in plan["profiles"].items()
        },
        "workloads": {one["label"]: [one["name"], one["options"]] for one in plan.get("workloads") or ()},
        "relations": plan.get("relations") or {},
    }


class _Visit:
    """The records of one host in one run."""

    def __init__(self, host: str, run: Json, records: list[Record]) -> None:
        self.run = run
        self.records = grouped(records, lambda record: record["kind"])
        self.groups = self.last("facts").get("groups") or run["hosts"].get(host) or []
        self.outcome = self.last("outcome")
        # Leaving the default after the last outcome means that the run was resumed, and cut short again.
        departures = [self.last(kind)["time"] or "" for kind in ("claimed", "boot") if kind in self.records]
        if not self.outcome or max(departures, default="") > (self.outcome["time"] or ""):
            self.outcome = {"status": "failed", "reason": INTERRUPTED, "restored": False if departures else None}

    def last(self, kind: str) -> Record:
        return self.records.get(kind, [{}])[-1]

    def weight(self) -> tuple[bool, bool]:
        """An experiment says more about a host than an audit or a plan does, whichever came later."""
        tried = self.run["playbook"] == "ab" and self.outcome["status"] != "skipped"
        return "boot" in self.records or self.outcome.get("restored") is False, tried


class Collator:
    def __init__(self, runs: dict[str, Json], cohort_by: Sequence[str]) -> None:
        self._runs = runs
        self._cohort_by = cohort_by
        self._pool: dict[bytes, Any] = {}

    def host(self, name: str, records: list[Record]) -> Host:
        visits = self._visits(name, records)
        host = Host(name)
        deciding = max(reversed(visits), key=_Visit.weight)
        host.status, host.reason = deciding.outcome["status"], deciding.outcome.get("reason") or None
        for visit in visits:
            self._add_visit(host, visit)
            if visit is not deciding and visit.outcome["status"] in ("failed", "unreachable"):
                host.notes.append(f"In run {visit.run['id']}, {visit.outcome['status']}: {visit.outcome.get('reason')}")
        return host

    def _visits(self, name: str, records: list[Record]) -> list[_Visit]:
        by_run = grouped(records, lambda record: record["run"])
        runs = [run for run in self._runs.values() if name in run["hosts"] or run["id"] in by_run]
        runs += [
            {"id": run, "time": own[0]["time"], "playbook": None, "hosts": {}}
            for run, own in by_run.items()
            if run not in self._runs
        ]
        runs.sort(key=lambda run: (run["time"] or "", run["id"]))
        return [_Visit(name, run, by_run.get(run["id"], [])) for run in runs]

    def _add_visit(self, host: Host, visit: _Visit) -> None:
        facts, plan = visit.last("facts").get("facts") or {}, visit.last("plan")
        family = planning_cohort(facts, visit.groups, self._cohort_by) if facts else plan.get("cohort")
        host.family = family if facts else host.family or family
        host.groups = list(visit.groups or host.groups)
        if visit.outcome.get("restored") is not None:
            host.restored = visit.outcome["restored"]
        kept: Json = {}
        if facts:
            kept = {key: self._share(facts.get(key)) for key in _KEPT_FACTS}
            kept["kernel"] = {key: fact(facts, f"kernel.{key}") for key in ("release", "pti")}
            host.facts = kept
        if visit.last("policy"):
            host.policy = {key: visit.last("policy").get(key) for key in ("status", "passes", "findings", "warnings")}
        host.changes += visit.records.get("change", [])
        host.notes += [*(visit.last("facts").get("warnings") or ()), *(plan.get("notes") or ())]
        for measurement in visit.records.get("measurement", ()):
            host.notes += [f"{measurement['workload']}: {note}" for note in measurement.get("notes") or ()]
        for profile, reason in (plan.get("skipped_profiles") or {}).items():
            host.problems.append({"kind": "skipped_profile", "subject": profile, "reason": reason, "output": None})
        if plan and "boot" in visit.records:
            emulated = bool(fact(facts, "virtual.emulated") or plan.get("emulated"))
            series = Series(host.name, str(family), self._share(_common_part(plan)), kept, emulated)
            host.problems += read_boots(
                series, visit.records["boot"], visit.records.get("measurement", []), self._share
            )
            if series.boots:
                host.series.append(series)

    def _share(self, value: Any) -> Any:
        """Like hosts say the same things, and ten thousand copies of them would fill the memory."""
        return self._pool.setdefault(marshal.dumps(value, 2), value)
