# SPDX-License-Identifier: GPL-3.0-or-later
"""What the steps of a crossover tell each other. It lasts for one attempt, as its windows do."""

from typing import Literal, TypedDict

# A host moves into the profile of the first or the second period, or home.
Target = Literal[1, 2, "home"]
PERIODS: tuple[Literal[1, 2], ...] = (1, 2)


class Slot(TypedDict):
    """A host's return timer fires only when the time, in seconds, is `offset` past a multiple of `cycle`."""

    offset: int
    cycle: int


class Window(TypedDict):
    """By Prometheus's clock."""

    start: float
    end: float
    # Its end has passed, so the hosts' next check-in shows whether they stayed in their boots.
    is_over: bool


class Move(TypedDict):
    target: Target
    hosts: list[str]
    boots: int
    # By the controller's clock.
    began: float


class Course(TypedDict):
    """How far the crossover has come. Only the step `direct` changes it."""

    # How many periods have been measured.
    measured: int
    window: Window | None
    move: Move | None
    # When each host was first seen in service after its last move, by Prometheus's clock.
    since: dict[str, float]
    # How often each host has been sent home.
    tries: dict[str, int]
    # The host whose guard has tripped.
    culprit: str | None
    # The slowest so far, with the hooks.
    boot_seconds: float | None
    # The hosts to unlock in this turn.
    leaving: list[str]
