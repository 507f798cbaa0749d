# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a period's figures come from. The module `benchmark` is one source, and live traffic the other."""

from itertools import filterfalse
from typing import Any, Protocol, cast

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ....module_utils._workloads.registry import is_control, limit_seconds
from ..._experiment.run_time import of_host, of_processes
from ..._model.calls import Trial
from ..._model.records import DRY_RUN, BootRecord, ClaimedRecord, Figures, MeasurementRecord
from ..._model.settings import Profile, Workload
from ..._model.storable import storable_options
from ..._prometheus.options import is_live
from ..batches.sequence import Job
from ..context import HostContext, HostError, TaskResult
from ..remote import Remote
from . import dry_run
from .live import LiveTraffic
from .secrets import Secrets

_ANSWER_SECONDS = 120


class Source(Protocol):
    """Only planning treats the sources alike. Each design then takes the figures from its own."""

    def check(self, place: str) -> bool:
        """At planning, delegated to each place where workloads run. Returns whether it changed anything."""


def source_of(host: HostContext) -> Source:
    return LiveTraffic(host) if any(map(is_live, host.history.plan["workloads"])) else Benchmarks(host)


def list_tool_hosts(host: HostContext) -> TaskResult:
    """A host that has begun keeps the sizes that were fixed the first time. A crossover checks all at once."""
    if host.history.closed or host.history.begun or "design" in host.history.plan:
        return {"places": []}
    return {"places": sorted({workload["run_on"] or host.name for workload in host.history.plan["workloads"]})}


def check_tools(host: HostContext, place: str) -> TaskResult:
    return {"changed": not host.history.closed and source_of(host).check(place)}


def is_worth_measuring(left: list[Workload], asked_for: list[Workload]) -> bool:
    """Controls only vouch for other workloads, unless they are all that was asked for."""
    only_controls = [all(is_control(one["name"]) for one in workloads) for workloads in (left, asked_for)]
    return bool(left) and only_controls != [True, False]


def unattended_seconds(host: HostContext, jobs: list[Job]) -> int:
    """How long the jobs that cannot renew the host's lease may take: those that run elsewhere, and its own command."""
    return sum(job["limit"] for job in jobs if job["run_on"] != host.name or job["kind"] == "before")


class Benchmarks:
    def __init__(self, host: HostContext) -> None:
        self.host, self.plan = host, host.history.plan

    def check(self, place: str) -> bool:
        """Find or install the tools, and fix thread counts and sizes."""
        host, may_install = self.host, self.host.settings["install_tools"]
        try:
            secrets = Secrets(host)
            whole = [
                {"label": one["label"], "name": one["name"], "options": secrets.options(one["label"], one["options"])}
                for one in self.plan["workloads"]
                if (one["run_on"] or host.name) == place
            ]
            installs = may_install and host.may_measure
            as_login = not (installs or any(self._needs_root(one["options"]) for one in self.plan["workloads"]))
            answer = host.call("workload_tools", as_login=as_login, workloads=whole, install=installs)
        except MitigationError as error:
            host.history.close("failed", f"Looking for the workloads' tools on {place} failed: {error}")
            return False
        workloads, notes = [], []
        for workload in self.plan["workloads"]:
            found = answer["workloads"].get(workload["label"], {"options": workload["options"], "problem": None})
            if found["problem"] and found["packages"] and may_install and not installs:
                notes.append(f"For {workload['label']}, {', '.join(found['packages'])} will be installed.")
            elif found["problem"]:
                notes.append(f"Workload {workload['label']} is left out: {found['problem']}")
                continue
            elif found.get("doubt") and not self._may_be_cured():
                notes.append(f"Workload {workload['label']} is left out: {found['doubt']}")
                continue
            elif found.get("doubt"):
                notes.append(f"Workload {workload['label']} may fail: {found['doubt']}")
            # The answer adds the sizes that were left open.
            workloads.append(workload | {"options": storable_options(found["options"] | workload["options"])})
        host.history.add(self.plan | {"workloads": workloads, "notes": self.plan["notes"] + notes})
        if not is_worth_measuring(workloads, host.settings["workloads"]):
            host.history.refuse(" ".join(notes))
        return bool(answer.get("changed"))

    def _needs_root(self, options: dict[str, Any]) -> bool:
        """A run that changes the host has root throughout."""
        return bool(not self.host.is_undisturbed or options.get("user") or self.host.settings["counters"])

    def _may_be_cured(self) -> bool:
        """Whether something of the user's, or a reboot, may yet provide what a workload lacks."""
        settings = self.host.settings
        changes_it = any(one.get("before") or one.get("workload_options") for one in self.plan["profiles"].values())
        return bool(changes_it or settings["drain_tasks"] or settings["health_tasks"] or not settings["dry_run"])

    def dry_jobs(self) -> list[Job]:
        """What shows, before the first reboot, that there will be figures."""
        profile = dry_run.profile_for(self.host, self.plan)
        return [job | {"kind": DRY_RUN} for job in self.jobs(profile) if job["kind"] == "workload"] if profile else []

    def try_out(self, job: Job) -> None:
        """Do one of the dry jobs, and record it if it fails."""
        host, profile = self.host, str(dry_run.profile_for(self.host, self.plan))
        period: BootRecord = {
            "kind": "boot",
            "boot": 0,
            "boot_id": host.history.latest(ClaimedRecord)["boot_id"],
            "period": DRY_RUN,
            "profile": profile,
        }
        if "error" in (record := self._run_workload(job, period, None)):
            host.history.keep([record])

    def jobs(self, profile: str) -> list[Job]:
        """What a period of this profile runs on a host, in order."""
        name, settings, plan, jobs = self.host.name, self.host.settings, self.plan, []
        if plan["profiles"][profile].get("before"):
            jobs.append(new_job("before", "before", name, settings["return_seconds"]))
        for workload in filterfalse(is_live, dry_run.passed(self.host)):
            options, run_on = self._options(profile, workload), workload["run_on"] or name
            limit = limit_seconds(workload["name"], options, plan["runs"], plan["seconds"], settings["counters"])
            # Another host may be a guest of this one, and still starting.
            waiting = settings["reboot_timeout"] if run_on != name else 0
            jobs.append(new_job("workload", workload["label"], run_on, int(limit) + waiting))
        if any(job["run_on"] != name for job in jobs):
            jobs.append(new_job("check", "still in its trial", name, 0))
        return jobs

    def _options(self, profile: str, workload: Workload) -> dict[str, Any]:
        overrides = self.plan["profiles"][profile].get("workload_options", {})
        return workload["options"] | overrides.get(workload["label"], {})

    def measure(self, job: Job, period: BootRecord) -> None:
        """Do one job and record its figures. A workload that fails does not fail the host."""
        host, profile, in_boot = self.host, period["profile"], period["boot_id"]
        elsewhere = host.scratch.measured_elsewhere
        remote = Remote(host, unattended_seconds(host, self.jobs(profile)))
        if job["kind"] == "before":
            command = Secrets(host).before(profile, self.plan["profiles"][profile]["before"])
            remote.call(steps.run_before, in_boot=in_boot, command=command, seconds=job["limit"])
        elif job["kind"] == "check":
            records = elsewhere.get(host.name) if host.run.keeps_journal else []
            switches = of_host(self.plan["profiles"][profile])
            Remote(host).call(steps.check_in, in_boot=in_boot, records=records, switches=switches)
            host.history.keep(elsewhere.get(host.name))
        elif job["run_on"] == host.name:
            remote.own_seconds += job["limit"]
            host.history.keep([self._run_workload(job, period, remote)])
        else:
            # What another host measured counts only once this one is seen to have stayed in its trial.
            elsewhere.put([*elsewhere.get(host.name), self._run_workload(job, period, None)], host.name)

    def _run_workload(self, job: Job, period: BootRecord, in_trial: Remote | None) -> MeasurementRecord:
        host, label = self.host, str(job["label"])
        workload = next(workload for workload in self.plan["workloads"] if workload["label"] == label)
        options = self._options(period["profile"], workload)
        record: MeasurementRecord = {"kind": "measurement", "boot_id": period["boot_id"], "workload": label}
        if "period" in period:
            record["period"] = period["period"]
        record = host.history.stamped(record | {"options": storable_options(options)})
        is_dry, profile = job["kind"] == DRY_RUN, self.plan["profiles"][period["profile"]]
        try:
            answer = host.call(
                "benchmark",
                patience=0 if in_trial else host.settings["reboot_timeout"],
                as_login=not self._needs_root(options),
                workload=workload["name"],
                options=Secrets(host).options(label, options, period["profile"]),
                runs=self.plan["runs"],
                seconds=min(self.plan["seconds"], dry_run.LONGEST_SECONDS) if is_dry else self.plan["seconds"],
                dry_run=is_dry or None,
                counters=host.settings["counters"],
                protections=of_processes(profile) or None,
                trial=self._trial(in_trial, record, profile) if in_trial else None,
            )
        except HostError as error:
            answer = error.result
            # A lost lock, another boot or a shutdown is the trial's failure, not the workload's.
            if "error" not in answer or ((in_trial or is_dry) and (error.kind or answer.get("interrupted"))):
                raise
            if answer.get("not_switched"):
                host.history.add(period | {"rejected": answer["error"], "drops_profile": True})
            host.say(f"workload {label} failed{' its dry run' * is_dry}: {answer['error']}")
        figures = {key: answer[key] for key in answer.keys() & Figures.__annotations__}
        return cast(MeasurementRecord, {**record, **figures})

    def _trial(self, remote: Remote, record: MeasurementRecord, profile: Profile) -> Trial:
        lease = remote.lease()
        if self.host.is_undisturbed:
            # The period's own lease covers its workloads, which may have no root.
            lease |= {"reach": "nothing", "records": []}
        return {"lease": lease, "record": record, "switches": of_host(profile)}


def new_job(kind: str, label: str, run_on: str, limit: int) -> Job:
    return {"kind": kind, "label": label, "run_on": run_on, "limit": limit, "timeout": limit + _ANSWER_SECONDS}
