# SPDX-License-Identifier: GPL-3.0-or-later
"""The course that a rollout will take if nothing fails."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .estimate import Estimate
from .waves import Waves

Stage = Literal["unfinished", "canaries", "rest"]


@dataclass(frozen=True)
class Batch:
    stage: Stage
    hosts: list[str]
    seconds: float


@dataclass(frozen=True)
class Forecast:
    batches: list[Batch]
    # Each host that its failure domain has no room for, with the reason.
    blocked: dict[str, str]
    soak_seconds: int
    reboots: int
    # Summed over the hosts: the time in reboots and in workloads.
    host_seconds: float

    @property
    def seconds(self) -> float:
        return self.soak_seconds + sum(batch.seconds for batch in self.batches)

    def hosts(self, stage: Stage | None = None) -> list[str]:
        return [name for batch in self.batches if stage in (None, batch.stage) for name in batch.hosts]

    def windows(self, length: float) -> int | None:
        """None if a batch is longer than a window. No batch is split between two."""
        if any(batch.seconds >= length for batch in self.batches):
            return None
        windows, used, soak = 1, 0.0, self.soak_seconds
        for batch in self.batches:
            if batch.stage == "rest":
                used, soak = used + soak, 0
            if used + batch.seconds >= length:
                windows, used = windows + 1, 0
            used += batch.seconds
        return windows


def forecast(waves: Waves, estimate: Estimate, names: Iterable[str]) -> Forecast:
    parts = {name: waves.parts[name] for name in names}
    unfinished = [name for name, part in parts.items() if part["unfinished"]]
    # Those go first, and make room.
    waves = waves.once_back(unfinished)
    blocked = {name: reason for name in parts if (reason := waves.why_blocked(name))}
    others = [name for name, part in parts.items() if not (part["unfinished"] or name in blocked)]
    canaries = dict.fromkeys(name for name in others if waves.scratch.canary.has(name))
    rest = [name for name in others if name not in canaries]
    stages: dict[Stage, list[list[str]]] = {
        "unfinished": waves.pack(unfinished, waves.rollout["limits"]),
        "canaries": waves.pack(canaries),
        "rest": waves.pack(rest),
    }
    going = [part for name, part in parts.items() if name not in blocked]
    soaks = rest and (canaries or any(map(waves.scratch.canary.has, unfinished)))
    return Forecast(
        batches=[
            Batch(stage, hosts, estimate.seconds([parts[name] for name in hosts]))
            for stage, batches in stages.items()
            for hosts in batches
        ],
        blocked=blocked,
        soak_seconds=waves.rollout["soak_seconds"] if soaks else 0,
        reboots=sum(len(part["reboots"]) for part in going),
        host_seconds=sum(sum(estimate.reboot_times(part)) + part["jobs_seconds"] for part in going),
    )
