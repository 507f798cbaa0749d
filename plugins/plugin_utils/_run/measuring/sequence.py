# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's way through an experiment: a harmless trial, the scheduled boots with their measurements, and home."""

from collections import defaultdict

from ....module_utils._kernel.facts import mitigation_state
from ....module_utils._kernel.verify import failures, verify
from ....module_utils._trial import steps
from ....module_utils._workloads.registry import expected_seconds
from ..._model.calls import Arrival
from ..._model.records import (
    DRY_RUN,
    ArrivedRecord,
    AskedBoot,
    BootRecord,
    ClaimedRecord,
    MeasurementRecord,
    Status,
    period_of,
)
from ..._model.settings import BootMethod
from ..._prometheus.options import is_live
from ..batches.sequence import HOME, BootSequence, Job, proof_boot
from ..context import TaskResult
from ..remote import Remote
from . import dry_run, strikes
from .benchmarks import Benchmarks, is_worth_measuring, unattended_seconds
from .drafts import explain, exposes, policy_objections, service_objections

_BOOTS_BEFORE_GIVING_UP = 2


class ExperimentSequence(BootSequence):
    rereads_boot_files = False

    def is_worth_starting(self) -> bool:
        dropped, history = " ".join(strikes.drop_struck(self.host)), self.history
        if not dropped or history.left or (self._is_comparable() and self._has_workloads()):
            return True
        reason = f"Nothing is left to measure in this cohort. {dropped}"
        if history.begun:
            history.close("failed", reason)
        else:
            history.refuse(reason)
        self.host.say(reason)
        return False

    def interrupts_service(self) -> bool:
        return True

    def default_line(self) -> str:
        return self.history.plan["default_line"]

    def boot_method(self) -> BootMethod:
        return self.history.plan.get("boot_method", "loader")

    def turns(self) -> int:
        return super().turns() + dry_run.is_due(self.host)

    def turn_without_boot(self) -> TaskResult | None:
        if not dry_run.is_due(self.host):
            return None
        host, jobs = self.host, Benchmarks(self.host).dry_jobs()
        host.scratch.dry_run.put(True, host.name)
        in_boot = self.history.latest(ClaimedRecord)["boot_id"]
        Remote(host, sum(job["limit"] for job in jobs)).call(steps.check_in, in_boot=in_boot)
        return {"jobs": jobs}

    def _has_workloads(self) -> bool:
        return is_worth_measuring(dry_run.passed(self.host), self.host.settings["workloads"])

    def next_boot(self) -> AskedBoot | None:
        strikes.count(self.host, is_ending=False)
        strikes.drop_struck(self.host)
        return super().next_boot()

    def remaining(self) -> list[AskedBoot]:
        if self.asked_for("home"):
            return []
        boots = self._unmeasured_boots()
        is_proved = any(record["purpose"] == "proof" for record in self.history.all(ArrivedRecord))
        # A self-test has no schedule, and is nothing but this boot.
        if not is_proved and (boots or not self.history.plan["schedule"]):
            # Neighbours are better found before the first reboot than after it.
            exposing = any(boot["exposes"] for boot in boots)
            boots.insert(0, proof_boot(self.default_line(), self.history.plan["kernel"], exposing))
        return [*boots, HOME]

    def _unmeasured_boots(self) -> list[AskedBoot]:
        plan, dropped, finished = self.history.plan, self._dropped_profiles(), self._finished_boots()
        nothing_runs = len(finished) >= _BOOTS_BEFORE_GIVING_UP and all(self._errors())
        if nothing_runs or not (self._is_comparable() and self._has_workloads()):
            return []
        return [
            self._asked(number, name)
            for number, name in enumerate(plan["schedule"], 1)
            if number not in finished and name not in dropped
        ]

    def _asked(self, number: int, name: str) -> AskedBoot:
        plan, profile = self.history.plan, self.history.plan["profiles"][name]
        return {
            "purpose": "measured",
            "description": f"boot {number} of {len(plan['schedule'])}, {name}",
            "line": profile["line"],
            "kernel": profile.get("kernel") or plan["kernel"],
            "number": number,
            "profile": name,
            "exposes": exposes(plan["default_line"], plan["kernel"], profile, self.host.catalogue),
        }

    def _latest_boots(self) -> list[BootRecord]:
        return list({boot["boot"]: boot for boot in self.history.all(BootRecord)}.values())

    def _finished_boots(self) -> dict[int, list[MeasurementRecord]]:
        """The measurements of each boot that has them all, by its number."""
        measurements, wanted = defaultdict(list), len(dry_run.passed(self.host))
        for record in self.history.all(MeasurementRecord):
            measurements[period_of(record)].append(record)
        return {
            boot["boot"]: measurements[period_of(boot)]
            for boot in self._latest_boots()
            if not boot["rejected"] and len(measurements[period_of(boot)]) >= wanted
        }

    def _dropped_profiles(self) -> dict[str, str | None]:
        plan = self.history.plan
        struck = {name: why for name, why in plan["skipped_profiles"].items() if name in plan["profiles"]}
        return struck | {one["profile"]: one["rejected"] for one in self._latest_boots() if one.get("drops_profile")}

    def _is_comparable(self) -> bool:
        kept = self.history.plan["profiles"].keys() - self._dropped_profiles().keys()
        return self.history.plan["reference"] in kept and len(kept) >= 2

    def _errors(self) -> list[str | None]:
        return [record.get("error") for measurements in self._finished_boots().values() for record in measurements]

    def arrived(self, boot: AskedBoot, arrival: Arrival) -> list[Job]:
        host, name, number = self.host, boot.get("profile"), boot.get("number")
        if name is None or number is None:
            return []
        record = self._observed(name, number, arrival)
        self.history.add(record)
        if record["rejected"]:
            host.say(f"profile {name} is dropped. {record['rejected']}")
            return []
        host.scratch.measured_elsewhere.put([], host.name)
        return self._jobs(name)

    def _jobs(self, name: str) -> list[Job]:
        return Benchmarks(self.host).jobs(name)

    def _observed(self, name: str, number: int, arrival: Arrival) -> BootRecord:
        host, facts, profile = self.host, arrival["facts"], self.history.plan["profiles"][name]
        checks = verify(profile["parameters"], facts, host.catalogue)
        reasons = arrival["problems"] + [explain(check) for check in failures(checks)]
        reasons += policy_objections(host, facts, profile, for_trial=True, observed=True) or []
        # A resumed run keeps its plan, and the exception may have gone since.
        reasons += service_objections(host, facts, self.history.plan.get("default_line", ""), profile)
        return {
            "kind": "boot",
            "boot": number,
            "profile": name,
            "boot_id": arrival["boot_id"],
            "cmdline": facts["kernel"]["cmdline"] or "",
            "state": mitigation_state(facts),
            "exposure": {flaw: one["state"] for flaw, one in facts["vulnerabilities"].items()},
            "checks": checks,
            "condition": arrival["condition"],
            "rejected": " ".join(reasons) or None,
            "drops_profile": bool(reasons),
            "objections": policy_objections(host, facts, profile, for_trial=False, observed=True),
        }

    def measure(self, job: Job) -> None:
        if job["kind"] == DRY_RUN:
            Benchmarks(self.host).try_out(job)
        else:
            Benchmarks(self.host).measure(job, self.history.latest(BootRecord))

    def unattended_seconds(self, boot: AskedBoot) -> int:
        name = boot.get("profile")
        return unattended_seconds(self.host, Benchmarks(self.host).jobs(name)) if name else 0

    def has_jobs_elsewhere(self) -> bool:
        jobs = map(Benchmarks(self.host).jobs, self.history.plan["profiles"])
        return any(job["run_on"] != self.host.name for of_profile in jobs for job in of_profile)

    def longest_jobs_seconds(self) -> int:
        jobs = map(Benchmarks(self.host).jobs, self.history.plan["profiles"])
        return max((sum(job["limit"] for job in of_profile) for of_profile in jobs), default=0)

    def expected_jobs_seconds(self) -> float:
        plan, settings = self.history.plan, self.host.settings
        runs = plan["runs"] + settings["counters"]
        total = sum(
            self._settle_seconds(boot["number"] or 0) + self._seconds_of(str(boot["profile"]), runs, plan["seconds"])
            for boot in self._unmeasured_boots()
        )
        if name := dry_run.profile_for(self.host, plan):
            total += self._seconds_of(name, 0, min(plan["seconds"], dry_run.LONGEST_SECONDS))
        return total

    def _settle_seconds(self, number: int) -> int:
        return self.host.settings["settle_seconds"]

    def _seconds_of(self, profile: str, runs: int, seconds: float) -> float:
        own = self.history.plan["profiles"][profile].get("workload_options", {})
        return sum(
            expected_seconds(item["name"], item["options"] | own.get(item["label"], {}), runs, seconds)
            for item in self.history.plan["workloads"]
            if not is_live(item)
        )

    def conclude(self, failure: str | None) -> tuple[Status, str | None]:
        strikes.count(self.host, is_ending=True)
        plan, errors = self.history.plan, self._errors()
        if not plan["schedule"]:
            trial = "a trial by kexec" if self.boot_method() == "kexec" else "a one-shot boot"
            return "audited", f"The self-test passed: {trial} works here, and the next boot is the default."
        if not self._is_comparable():
            reasons = " ".join(f"{name}: {reason}" for name, reason in self._dropped_profiles().items())
            return "skipped", f"Nothing was left to compare on this host. {reasons}"
        if not errors and (failed := dry_run.failures(self.host)):
            reasons = " ".join(f"{label}: {error}" for label, error in failed.items())
            return "failed", f"The dry run failed, so the host was not rebooted. {reasons}"
        if not errors:
            return "skipped", f"Nothing was left to measure on this host. {' '.join(plan['notes'])}"
        if all(errors):
            return "failed", f"Every workload failed, the first with: {errors[0]}"
        return "measured", None
