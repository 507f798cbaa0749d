# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's way through a crossover: moves of a drain, boots and an undrain, with service in between."""

from collections import defaultdict
from collections.abc import Iterable

from ....module_utils._errors import MitigationError
from ..._model.calls import Arrival
from ..._model.crossover import PERIODS, Target
from ..._model.records import (
    ArrivedRecord,
    AskedBoot,
    AskedRecord,
    BootRecord,
    ClaimedRecord,
    Hook,
    MeasurementRecord,
    PassedRecord,
    PlanRecord,
    Record,
    ResetRecord,
    StateRecord,
    Status,
    of_kind,
)
from ..batches.boot_history import boots_in
from ..batches.sequence import HOME, Job, proof_boot
from ..context import HostContext, TaskResult
from ..measuring.sequence import ExperimentSequence

FEWEST_ON_A_SIDE = 2


def window_name(attempt: str, period: int) -> str:
    return f"{attempt}/{period}"


def is_control(plan: PlanRecord, profile: str) -> bool:
    """Whether the default entry can stand for the profile. A trial by kexec is comparable only with another."""
    return plan["profiles"][profile]["line"] == plan["default_line"] and plan["boot_method"] == "loader"


def sides(hosts: Iterable[HostContext]) -> dict[str, list[HostContext]]:
    """By the profile of the first period."""
    found = defaultdict(list)
    for host in hosts:
        found[host.history.plan["schedule"][0]].append(host)
    return found


def are_enough(hosts: Iterable[HostContext]) -> bool:
    return sum(len(side) >= FEWEST_ON_A_SIDE for side in sides(hosts).values()) == len(PERIODS)


def is_complete(hosts: list[HostContext]) -> bool:
    """Whether an attempt has got the figures for an answer, so that all there is left to do is to go home."""
    return are_enough(host for host in hosts if all(map(CrossoverSequence(host).has_figures, PERIODS)))


class CrossoverSequence(ExperimentSequence):
    # The others cannot wait for it.
    may_be_passed_over = False

    def is_worth_starting(self) -> bool:
        return True

    def interrupts_service(self) -> bool:
        """Not from its lock to its release, as other sequences do. Each move has a drain of its own."""
        return False

    @property
    def target(self) -> Target | None:
        """Of the move that the host is making."""
        move = self.host.scratch.course.get()["move"]
        return move["target"] if move and self.host.name in move["hosts"] else None

    @property
    def of_move(self) -> list[Record]:
        """A move begins and ends with a record of the host's state."""
        return self.history.since(StateRecord)

    def has_passed(self, hook: Hook) -> bool:
        return any(record["hook"] == hook for record in of_kind(self.of_move, PassedRecord))

    def boot_id(self) -> str:
        """The boot that the run last saw."""
        arrivals = of_kind(self.history.of_attempt, ArrivedRecord)
        return (arrivals[-1] if arrivals else self.history.latest(ClaimedRecord))["boot_id"]

    def boots_to(self, target: Target) -> list[AskedBoot]:
        plan = self.history.plan
        if target == "home":
            return [HOME]
        name = plan["schedule"][target - 1]
        boot = self._asked(target, name) | {"description": f"period {target} of {len(PERIODS)}, {name}"}
        if is_control(plan, name):
            # It reboots too, or it would be compared warm with hosts that are cold.
            boot |= {"line": None, "reboot": True, "spare_tenants": True}
        if target != PERIODS[0] or any(one["purpose"] == "proof" for one in self.history.all(ArrivedRecord)):
            return [boot]
        exposing = any(self._asked(target, one)["exposes"] for one in plan["schedule"])
        return [proof_boot(self.default_line(), plan["kernel"], exposing), boot]

    def ends_at_home(self) -> bool:
        return is_control(self.history.plan, self.history.plan["schedule"][-1])

    def remaining(self) -> list[AskedBoot]:
        """Of this move. Once the run is stopped, it leads home instead."""
        asked = {boot.asked["purpose"] for boot in boots_in(self.of_move)}
        if not self.target or "home" in asked:
            return []
        if self.target != "home" and self.host.run.stop_reason():
            return [] if self.is_home() else [HOME]
        return [boot for boot in self.boots_to(self.target) if boot["purpose"] not in asked]

    def turn_without_boot(self) -> TaskResult | None:
        """A host that serves is never rebooted, whatever else has failed."""
        return None if self.target and self.has_passed("drain") else {}

    def next_boot(self) -> AskedBoot | None:
        return self.way_back() if self.history.failures else next(iter(self.remaining()), None)

    def way_back(self) -> AskedBoot | None:
        """An earlier move's arrival says nothing of a host that has failed since."""
        return None if self.tried_way_back() or (boots_in(self.of_move) and self.arrived_home()) else HOME

    def tried_way_back(self) -> bool:
        since_reset = self.history.since(ResetRecord)
        return any(record["after_failure"] and record in since_reset for record in of_kind(self.of_move, AskedRecord))

    def needs_reset(self) -> bool:
        """Only a host that this move has rebooted may be reset."""
        return bool(self.target and boots_in(self.of_move)) and super().needs_reset()

    def failed_since_arriving(self) -> bool:
        """What fails after the host has gone back into service is no verdict on its boot."""
        kinds = [record.get("hook") if record["kind"] == "passed" else record["kind"] for record in self._sequel()]
        kinds = kinds[kinds.index("arrived") :] if "arrived" in kinds else []
        return "failure" in (kinds[: kinds.index("undrain")] if "undrain" in kinds else kinds)

    def _sequel(self) -> list[Record]:
        return [record for boot in self.boots()[-1:] for record in boot.sequel]

    def arrived(self, boot: AskedBoot, arrival: Arrival) -> list[Job]:
        name, number = boot.get("profile"), boot.get("number")
        if name is not None and number is not None:
            record = self._observed(name, number, arrival) | {"window": window_name(self.host.run.attempt, number)}
            self.history.add(record)
            if record["rejected"]:
                raise MitigationError(f"Profile {name} may not serve. {record['rejected']}")
        return []

    def unattended_seconds(self, boot: AskedBoot) -> int:
        return 0

    def expected_jobs_seconds(self) -> float:
        return 0

    def measurements(self, period: int) -> list[MeasurementRecord]:
        """Of the host's last attempt, since periods of different attempts do not make a pair."""
        found = self.history.all(BootRecord)
        boots = [boot["boot_id"] for boot in found if (boot["boot"], boot["attempt"]) == (period, found[-1]["attempt"])]
        return [record for record in self.history.all(MeasurementRecord) if record["boot_id"] in boots[-1:]]

    def has_figures(self, period: int) -> bool:
        return any("error" not in record for record in self.measurements(period))

    def is_finished(self) -> bool:
        return self.host.scratch.course.get()["measured"] == len(PERIODS)

    def conclude(self, failure: str | None) -> tuple[Status, str | None]:
        if not self.is_finished():
            return "skipped", f"The crossover was abandoned. {self.host.run.stop_reason()}"
        if all(map(self.has_figures, PERIODS)):
            return "measured", None
        errors = [one["error"] for period in PERIODS for one in self.measurements(period) if "error" in one]
        return "failed", f"It lacks the figures of a period, so it is left out. {' '.join(errors[:1])}".strip()
