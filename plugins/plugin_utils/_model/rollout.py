# SPDX-License-Identifier: GPL-3.0-or-later
"""The order in which a run takes its hosts, as planning leaves it for the plays."""

from typing import Literal, TypedDict

from .records import Purpose

# `first` takes the canaries. `soak` and `canaries` are those that got through, and `revert` those that then failed.
# The last two are for the hosts that were passed over. A crossover takes all its hosts `together`.
Wave = Literal["together", "unfinished", "first", "soak", "canaries", "revert", "rest", "first_again", "rest_again"]


class Work(TypedDict):
    """What a host's time out of service depends on."""

    # Each with the seconds that are assumed for it, until the run has seen a reboot of a host with the same `pace`.
    reboots: list[tuple[Purpose, int]]
    pace: str
    jobs_seconds: float


class Part(Work):
    """One host's part in a rollout."""

    # Empty if the host stays in service.
    domains: list[str]
    # What it shares with the hosts that one canary stands for.
    kind: str | None
    unfinished: bool


class Rollout(TypedDict):
    parts: dict[str, Part]
    at_once: int
    forks: int
    # By failure domain: how many of its hosts may be out of service.
    limits: dict[str, int]
    canaries: list[str]
    # By kind: who takes the place of a canary that never starts, in order.
    stand_ins: dict[str, list[str]]
    soak_seconds: int


class Outage(TypedDict):
    """A host that is out of service, and that the run does not have in hand."""

    host: str
    domains: list[str]


class Pace(TypedDict):
    """The slowest that the run has seen, in seconds."""

    reboots: dict[Purpose, float]
    # Locking, hooks and cleaning up.
    overhead: float
