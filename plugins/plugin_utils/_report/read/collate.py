# SPDX-License-Identifier: GPL-3.0-or-later
"""Reduces the records of runs, and of one host, to what a report needs."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from ....module_utils._kernel.facts import reread
from ....module_utils._kernel.lookup import Lookup
from ..._experiment.cohorts import PlannedHost, planning_cohort, profile_settings
from ..._inputs.variables import MEASURING, REBOOTING
from ..._model import records as stored
from ..._model.facts import Facts, Kernel
from ..._model.left import left_after
from ..._model.records import OutcomeRecord, PlanRecord, Record, RunOptions, RunRecord, last_of, of_kind
from ..._model.report import RunEntry
from ..._model.settings import Workload
from ..._model.storable import storable_options
from ..._policy.advisories.assess import assess_with_fixes
from ..model import Host, Placement, Series, SharedPlan, grouped
from .attempts import attempt_of, last_attempt
from .disclosure import without_secrets
from .judgement import Judge, stored_verdict
from .series import problem, read_boots
from .sharing import Pool

INTERRUPTED = "The run was interrupted before this host finished."
UNTOUCHED = "Not started: the run ended before it came to this host."

_JUDGING = ("audit", "enforce", "rollback")
_LOST = ("failed", "unreachable")


@dataclass
class Run:
    id: str
    time: str | None
    order: tuple[str, int, str]
    """Among runs, going by when it was last resumed."""
    playbook: str | None = None
    hosts: dict[str, list[str]] = field(default_factory=dict)
    options: RunOptions = field(default_factory=RunOptions)
    provenance: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    replaced_by: Run | None = None

    @property
    def had_policy(self) -> bool:
        return self.playbook in _JUDGING and bool(self.options.get("policy"))

    def entry(self) -> RunEntry:
        return RunEntry(
            id=self.id,
            time=self.time,
            playbook=self.playbook,
            self_test=bool(self.options.get("self_test")),
            provenance=self.provenance,
            hosts=len(self.hosts),
        )


def collate_runs(records: list[Record]) -> dict[str, Run]:
    """Each run by its id, oldest first. A resumed run has several records: the last counts, with the hosts of all."""
    runs: dict[str, Run] = {}
    for record in sorted(of_kind(without_secrets(records), RunRecord), key=_order):
        run = runs.setdefault(record["run"], Run(record["run"], record["time"], _order(record)))
        run.order, run.playbook, run.replaced_by = _order(record), record.get("playbook"), None
        run.options, run.provenance = record.get("options") or {}, record.get("provenance") or {}
        run.hosts.update(record.get("hosts") or {})
        run.warnings += record.get("warnings") or []
        # Runs that were merely merged, such as the slices of a job, do not replace each other.
        for replaced in runs.keys() & set(record.get("replaces") or ()) - {run.id}:
            runs[replaced].replaced_by = run
    return runs


def _order(record: RunRecord) -> tuple[str, int, str]:
    """Of two runs in one second, the later found more runs in the folder."""
    return record["time"] or "", len(record.get("replaces") or ()), record["run"]


def _common_part(plan: PlanRecord, workloads: list[Workload] | None) -> SharedPlan:
    return {
        "method": plan.get("method", "boots"),
        "design": plan.get("design", "interleaved"),
        "reference": plan["reference"] or "",
        "profiles": {name: {**profile, "line": ""} for name, profile in plan["profiles"].items()},
        "workloads": workloads or [],
        "runs": plan.get("runs"),
        "seconds": plan.get("seconds"),
        "boot_method": plan.get("boot_method", "loader"),
        "relations": plan.get("relations") or {},
    }


def _storable(plan: SharedPlan) -> SharedPlan:
    workloads: list[Workload] = [
        {**one, "options": storable_options(one["options"]), "run_on": one.get("run_on")} for one in plan["workloads"]
    ]
    profiles = {name: profile_settings(profile) for name, profile in plan["profiles"].items()}
    return {**plan, "profiles": profiles, "workloads": workloads}


class _HostRun:
    """The records of one host in one run."""

    def __init__(self, host: str, run: Run, records: list[Record]) -> None:
        self.run = run
        # Most records are measurements, which need not be searched for each of the other kinds.
        self.measurements = of_kind(records, stored.MeasurementRecord)
        self.records = records = [record for record in records if record["kind"] != "measurement"]
        self.reading = last_of(records, stored.FactsRecord)
        self.facts = self.reading["facts"] if self.reading else None
        self.kept: Facts | None = None
        self.groups = (self.reading["groups"] if self.reading else None) or run.hosts.get(host) or []
        self.policy = last_of(records, stored.PolicyRecord)
        self.plan = last_of(records, PlanRecord)
        self.method = self.plan.get("method", "boots") if self.plan else "boots"
        self.boots = of_kind(records, stored.BootRecord)
        self.is_crossover = bool(self.plan and self.plan.get("design") == "crossover")
        if self.method != "boots" or self.is_crossover:
            self.boots = last_attempt(self.boots)
        departures = [one["time"] or "" for one in (last_of(records, stored.ClaimedRecord), *self.boots[-1:]) if one]
        outcome = last_of(records, OutcomeRecord)
        # Leaving the default after the last outcome means that the run was resumed, and cut short again.
        if not outcome or max(departures, default="") > (outcome["time"] or ""):
            outcome = self._cut_short(bool(departures))
        self.outcome = outcome

    def _cut_short(self, departed: bool) -> OutcomeRecord:
        if departed:
            causes = [failure["reason"] for failure in of_kind(self.records, stored.FailureRecord)[-1:]]
            reason = " ".join([*causes, INTERRUPTED])
            restored = False if self.method in ("boots", "host_switch") else None
            return OutcomeRecord(kind="outcome", status="failed", reason=reason, restored=restored)
        if self.run.playbook in (*REBOOTING, *MEASURING):
            return OutcomeRecord(kind="outcome", status="skipped", reason=UNTOUCHED, restored=None)
        return OutcomeRecord(kind="outcome", status="failed", reason=INTERRUPTED, restored=None)

    def weight(self) -> tuple[bool, bool]:
        """An experiment says more about a host than an audit or a plan does, whichever came later."""
        # What a restore saves of an interrupted run does not make the restore a failure.
        if self.run.playbook is None and not last_of(self.records, OutcomeRecord):
            return False, False
        tried = self.run.playbook in MEASURING and self.outcome["status"] != "skipped"
        return bool(self.boots) or self.outcome["restored"] is False, tried


class Collator:
    def __init__(self, runs: dict[str, Run], cohort_by: Sequence[str], catalogue: Lookup) -> None:
        self._catalogue = catalogue
        self._runs = runs
        self._cohort_by = cohort_by
        self._built_in = Lookup()
        self._pool = Pool()

    def host(self, name: str, records: list[Record], judge: Judge | None) -> Host:
        """With a `judge`, the verdicts and objections in the records are not used."""
        parts = self._host_runs(name, without_secrets(records))
        deciding = max(reversed(parts), key=_HostRun.weight)
        host = Host(name, deciding.outcome["status"], deciding.outcome["reason"] or None, left=_left(records))
        for part in parts:
            self._add_run(host, part, judge)
            if part is not deciding and part.outcome["status"] in _LOST:
                host.notes.append(f"In run {part.run.id}, {part.outcome['status']}: {part.outcome['reason']}")
        if later := parts[-1].run.replaced_by:
            host.policy_given = bool(judge) or later.had_policy
            reason = f"It was not part of run {later.id}, and what earlier runs read may no longer be true."
            if host.status == "audited":
                host.status, host.reason = "skipped", reason
            else:
                host.notes.append(reason)
        else:
            self._add_present_state(host, parts[-1], judge)
        if not host.policy and any(part.policy for part in parts):
            host.notes.append("An earlier policy verdict is left out, since it may no longer be true.")
        return host

    def _add_present_state(self, host: Host, part: _HostRun, judge: Judge | None) -> None:
        host.policy_given = bool(judge or part.run.had_policy or part.policy)
        if not (part.reading and part.facts and (kept := self._kept(part))):
            return
        host.facts, host.read_in = kept, part.run.id
        host.readiness = self._pool.share(part.reading.get("readiness"))
        host.hold = part.reading.get("hold")
        host.advisories, host.missing_fixes = assess_with_fixes(
            {**kept, "kernel": part.facts["kernel"]}, self._catalogue
        )
        host.notes += part.reading.get("warnings") or ()
        if judge:
            host.policy = judge.verdict(host.name, host.groups, part.reading)
        elif part.policy:
            host.policy = stored_verdict(part.policy)
        # Whatever went wrong after the host was read may have changed it. But a host can fail for a cause that leaves
        # its stored facts good for a new policy, such as a failed workload.
        is_as_read = judge and part.outcome["status"] == "failed" and part.outcome["restored"] is not False
        if host.policy and host.policy["passes"] and part.outcome["status"] in _LOST and not is_as_read:
            host.policy = None

    def _host_runs(self, name: str, records: list[Record]) -> list[_HostRun]:
        by_run = grouped(records, operator.itemgetter("run"))
        runs = [run for run in self._runs.values() if name in run.hosts or run.id in by_run]
        times = {run: own[0]["time"] for run, own in by_run.items() if run not in self._runs}
        runs += [Run(run, time, (time or "", -1, run)) for run, time in times.items()]
        return [_HostRun(name, run, by_run.get(run.id, [])) for run in sorted(runs, key=lambda run: run.order)]

    def _add_run(self, host: Host, part: _HostRun, judge: Judge | None) -> None:
        facts, plan, measurements = part.facts, part.plan, part.measurements
        planned_name = plan.get("cohort") if plan else None
        cohort = planning_cohort(facts, part.groups, self._cohort_by) if facts else planned_name
        host.cohort_name = cohort if facts else host.cohort_name or cohort
        host.groups = list(part.groups or host.groups)
        if part.outcome["restored"] is not None:
            host.restored = part.outcome["restored"]
        if facts and part.run.playbook in MEASURING:
            # The settings that the cohorts were formed by. Later, each host sizes its workloads and may lose some.
            requested = self._shared_plan(plan, (plan.get("inputs") or plan).get("workloads")) if plan else None
            planned = PlannedHost(host.name, str(cohort), part.groups, requested or {})
            host.planned = Placement(planned, planned_name or part.outcome.get("cohort") or "")
        host.changes += of_kind(part.records, stored.ChangeRecord)[-1:]
        host.notes += (plan.get("notes") or ()) if plan else ()
        host.notes += [f"{one['workload']}: {note}" for one in measurements for note in one.get("notes") or ()]
        if not plan:
            return
        for profile, reason in (plan.get("skipped_profiles") or {}).items():
            host.problems.append(problem(host.name, "skipped_profile", profile, reason))
        host.problems += [
            problem(host.name, "failed_workload", one["workload"], f"In the dry run: {one['error']}", one.get("output"))
            for one in measurements
            if one.get("period") == stored.DRY_RUN
        ]
        if boots := part.boots:
            emulated = bool((facts and facts["virtual"]["emulated"]) or plan.get("emulated"))
            shared = self._shared_plan(plan, plan.get("workloads"))
            series = Series(host.name, str(cohort), shared, self._kept(part), emulated)
            series.planned = host.planned if facts else None
            if judge and facts:
                boots = [
                    judge.boot(host.name, part.groups, facts, one, plan["profiles"][one["profile"]]) for one in boots
                ]
            host.problems += read_boots(series, boots, measurements, self._pool.share)
            if part.is_crossover:
                host.attempts.append(attempt_of(series, plan["cohort"], of_kind(part.records, stored.BootRecord)))
            if series.boots:
                host.series.append(series)

    def _shared_plan(self, plan: PlanRecord, workloads: list[Workload] | None) -> SharedPlan:
        return self._pool.result(_storable, _common_part(plan, workloads))

    def _kept(self, part: _HostRun) -> Facts | None:
        if part.facts and not part.kept:
            facts = reread(part.facts, self._built_in)
            kernel = Kernel(release=facts["kernel"]["release"], pti=facts["kernel"]["pti"], cmdline=None, log=[])
            parts: Mapping[str, object] = {**facts, "kernel": kernel}
            part.kept = cast(Facts, {key: self._pool.share(parts[key]) for key in Facts.__annotations__})
        return part.kept


def _left(records: list[Record]) -> list[stored.Left]:
    """Merged folders come in any order, but each attempt's records stay in their own."""
    began = {record.get("attempt"): record["time"] or "" for record in reversed(records)}
    return left_after(sorted(records, key=lambda record: began[record.get("attempt")]) if len(began) > 1 else records)
