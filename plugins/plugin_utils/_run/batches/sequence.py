# SPDX-License-Identifier: GPL-3.0-or-later
"""The boots that one host has to make. The next is always worked out from its records, so any step may be the first."""

from typing import TypedDict

from ....module_utils._errors import MitigationError
from ..._model.calls import Arrival, Look
from ..._model.records import (
    ArrivedRecord,
    AskedBoot,
    AskedRecord,
    ClaimedRecord,
    Purpose,
    ReleasedRecord,
    ResetRecord,
    Status,
    of_kind,
)
from ..._model.settings import BootMethod
from ..context import HostContext, NeverCameBack, TaskResult
from ..survey import judge, record_facts
from .boot_history import BootHistory, boots_in

HOME: AskedBoot = {"purpose": "home", "description": "returning to the default entry"}


class Job(TypedDict):
    """One task of a measured boot."""

    kind: str
    label: str
    run_on: str
    # The limit is the host's to enforce; the task's timeout is for a host that has stopped answering.
    limit: int
    timeout: int


def proof_boot(default_line: str, kernel: str | None, exposes: bool = False) -> AskedBoot:
    text = "harmless trial, to prove that trials work here"
    return {"purpose": "proof", "description": text, "line": default_line, "kernel": kernel, "exposes": exposes}


class BootSequence:
    """This one only leads home, which is all that a restore does."""

    # Whether a boot of the default entry is followed by a fresh look at the boot files.
    rereads_boot_files = True
    # Whether a host whose drain is refused is tried again at the end.
    may_be_passed_over = True

    def __init__(self, host: HostContext) -> None:
        self.host = host
        self.history = host.history

    def is_worth_starting(self) -> bool:
        """If not, this has recorded the host's outcome."""
        return True

    def interrupts_service(self) -> bool:
        return self.host.survey["runs"]["in_trial"] and self.host.consent

    def judges_units(self) -> bool:
        return False

    def default_line(self) -> str:
        """As planned. Only a sequence with trials has one."""
        raise NotImplementedError

    def self_reset_tokens(self) -> list[str]:
        return self.host.survey["runs"]["self_reset"]

    def boot_method(self) -> BootMethod:
        """Of all its trials."""
        return "loader"

    def remaining(self) -> list[AskedBoot]:
        """The boots still to make if nothing fails, in order."""
        return [] if self.asked_for("home") else [HOME]

    def turns(self) -> int:
        """How many the host needs if nothing fails."""
        return len(self.remaining())

    def turn_without_boot(self) -> TaskResult | None:
        """Take this turn within the running boot, if it is one of those. The result may have `jobs` and a `hook`."""
        return None

    def next_boot(self) -> AskedBoot | None:
        return self.way_back() if self.history.failures else next(iter(self.remaining()), None)

    def way_back(self) -> AskedBoot | None:
        """After a failure: the boot that returns the host to where it began."""
        return HOME if self.is_away() and not (self.tried_way_back() or self.arrived_home()) else None

    def arrived(self, boot: AskedBoot, arrival: Arrival) -> list[Job]:
        """Judge a boot that came up as asked, raising if it is bad. Returns the jobs to do in it."""
        if not boot.get("line"):
            record_facts(self.host, arrival["facts"], arrival["boot"], [])
            judge(self.host, arrival["facts"], arrival["boot"])
        return []

    def measure(self, job: Job) -> None:
        raise NotImplementedError

    def unattended_seconds(self, boot: AskedBoot) -> int:
        """How long the boot's jobs may go without renewing the host's lease."""
        return 0

    def has_jobs_elsewhere(self) -> bool:
        return False

    def longest_jobs_seconds(self) -> int:
        return 0

    def expected_jobs_seconds(self) -> float:
        """Of all the remaining boots."""
        return 0

    def is_finished(self) -> bool:
        """Whether a host that had no failure has nothing left for a resumed run."""
        return True

    def conclude(self, failure: str | None) -> tuple[Status, str | None]:
        """Record what the run did here. Returns the status and reason of a host that had no failure."""
        return "audited", "Restored."

    def is_kept(self) -> bool:
        """Whether the host goes on running its trial, in place of a boot of the default entry."""
        return False

    def boots(self) -> list[BootHistory]:
        return boots_in(self.history.of_attempt)

    def asked_for(self, purpose: Purpose) -> bool:
        return any(boot.asked["purpose"] == purpose for boot in self.boots())

    def known_units(self) -> list[str]:
        """Those in trouble before the run changed anything."""
        looks = [*self.history.all(ClaimedRecord)[:1], *self.history.all(ArrivedRecord)]
        return sorted({unit for record in looks for unit in record.get("known_units", ())})

    def lost_lock(self) -> bool:
        return any(failure["error_kind"] == "LockLost" for failure in self.history.failures)

    def left_default(self) -> bool:
        """Whether the host may have been rebooted since it was last given back."""
        return any(boot.may_have_rebooted() for boot in boots_in(self.history.since(ReleasedRecord)))

    def is_away(self) -> bool:
        """Whether this run, or an earlier one, may have taken the host off its default entry."""
        return self.left_default() or bool(self.history.latest(ClaimedRecord).get("found"))

    def tried_way_back(self) -> bool:
        """A reset earns another try."""
        asked = of_kind(self.history.since(ResetRecord), AskedRecord)
        return any(record["after_failure"] and record["attempt"] == self.host.run.attempt for record in asked)

    def needs_reset(self) -> bool:
        """Whether a host that we rebooted has had its time to come back, and has not."""
        last = self.history.failures[-1]
        waited = last["error_kind"] == NeverCameBack.__name__ or self.tried_way_back()
        is_hung = last["status"] == "unreachable" and waited and self.left_default() and not self.arrived_home()
        return is_hung and not of_kind(self.history.of_attempt, ResetRecord)

    def arrived_home(self) -> bool:
        """Whether the last boot asked for was the default entry, and was seen to come up."""
        return any(not record["trial"] for boot in self.boots()[-1:] for record in of_kind(boot.sequel, ArrivedRecord))

    def failed_since_arriving(self) -> bool:
        kinds = [record["kind"] for boot in self.boots()[-1:] for record in boot.sequel]
        return "arrived" in kinds and "failure" in kinds[kinds.index("arrived") :]

    def is_home(self) -> bool:
        """Whether the host never left its default entry, or was seen back on it."""
        way_back_failed = self.tried_way_back() and not self.boots()[-1].answer
        return not (self.lost_lock() or way_back_failed) and (self.arrived_home() or not self.is_away())

    def home_boot_id(self) -> str:
        seen = self.history.latest(ArrivedRecord) if self.arrived_home() else self.history.latest(ClaimedRecord)
        return seen["boot_id"]


def require_working_units(look: Look) -> None:
    if units := look["units"]:
        raise MitigationError(
            f"With the new kernel command line {', '.join(units)} failed, which had not failed before the change. "
            f"See 'journalctl -u {units[0]}' on the host."
        )
