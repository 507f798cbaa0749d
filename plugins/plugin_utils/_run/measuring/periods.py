# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's way through a measurement or a run-time study: its scheduled periods, all within one boot."""

import time

from ....module_utils._workloads.speculation import PROTECTIONS
from ..._experiment.run_time import as_booted, of_host, of_processes
from ..._model.calls import Arrival
from ..._model.records import AskedBoot, BootRecord, of_kind
from ..batches.sequence import Job
from ..batches.within_boot import LEAVE, WithinBoot
from .benchmarks import Benchmarks, new_job
from .drafts import exposes
from .sequence import ExperimentSequence


class PeriodSequence(WithinBoot, ExperimentSequence):
    def changes_host(self) -> bool:
        return self.history.plan["method"] == "host_switch"

    def remaining(self) -> list[AskedBoot]:
        return [] if self.asked_for("home") else [*self._unmeasured_boots(), LEAVE]

    def _asked(self, number: int, name: str) -> AskedBoot:
        plan, profile = self.history.plan, self.history.plan["profiles"][name]
        place = f"period {number} of {len(plan['schedule'])}, {name}"
        return {
            "purpose": "measured",
            "description": "measuring it as it is" if plan["method"] == "as_found" else place,
            "number": number,
            "profile": name,
            "switches": of_host(profile),
            "exposes": exposes(plan["default_line"], None, as_booted(profile), self.host.catalogue),
        }

    def _latest_boots(self) -> list[BootRecord]:
        """Periods are comparable because they follow each other, so a resumed run begins them again."""
        return list({boot["boot"]: boot for boot in of_kind(self.history.of_attempt, BootRecord)}.values())

    def _is_comparable(self) -> bool:
        return self.history.plan["method"] == "as_found" or super()._is_comparable()

    def _observed(self, name: str, number: int, arrival: Arrival) -> BootRecord:
        record = super()._observed(name, number, arrival)
        # No status file shows these. A workload whose own status does not gives no figures.
        for protection, value in of_processes(self.history.plan["profiles"][name]).items():
            record["state"][f"process_{protection}"] = PROTECTIONS[protection].shown[value]
        return record | {"period": f"{self.host.run.attempt}-{number}"}

    def _jobs(self, name: str) -> list[Job]:
        seconds = self._settle_seconds(len(self._latest_boots()))
        settling = [new_job("settle", "settling", self.host.name, seconds)] if seconds else []
        return settling + Benchmarks(self.host).jobs(name)

    def _settle_seconds(self, number: int) -> int:
        """A new process is under its switch at once, so only the drain has to settle."""
        return self.host.settings["settle_seconds"] if number <= 1 or self.changes_host() else 0

    def measure(self, job: Job) -> None:
        if job["kind"] == "settle":
            time.sleep(job["limit"])
        elif not self.history.latest(BootRecord)["rejected"]:
            super().measure(job)

    def unattended_seconds(self, boot: AskedBoot) -> int:
        """Without root, a workload cannot renew the lock."""
        if not boot.get("profile"):
            return 0
        jobs = super().unattended_seconds(boot) if self.changes_host() else self.longest_jobs_seconds()
        return self.host.settings["settle_seconds"] + jobs
