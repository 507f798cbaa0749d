# SPDX-License-Identifier: GPL-3.0-or-later
"""What the controller and a host say to each other during a run."""

from typing import Literal, TypedDict

from .facts import BootFacts, Condition, Facts, Readiness
from .policy import BoundChange
from .records import Left, MeasurementRecord, Memory, Record

# What a run may change on a host: its boot files, only the run's own state and the run-time switches, or nothing.
Reach = Literal["boot", "state", "nothing"]


class Holder(TypedDict):
    run: str
    attempt: str
    playbook: str
    owner: str


class Lease(Holder):
    """What a call brings: how long to extend the lock and the return timer by, and records for the host to keep."""

    reach: Reach
    seconds: int
    records: list[Record]


class Lock(Holder):
    expires: int
    expired: bool


class Trial(TypedDict):
    """For a workload in a trial: the host completes the record, and keeps it before it answers."""

    lease: Lease
    record: MeasurementRecord
    # Those of the whole host, which must hold throughout.
    switches: dict[str, str]


class Approval(TypedDict):
    """What a host keeps of the last digest that it was to be changed under."""

    digest: str
    # By host: its own change, and on a few hosts all the others too.
    changes: dict[str, BoundChange]
    # The kinds of host whose canary has passed, each with the units that any reboot upsets.
    passed: dict[str, list[str]]
    # The copy with the highest one has the last word on `passed`.
    revision: int
    # The host's hold at the time. Another one means that it was rolled back since.
    hold: str | None


class BootState(TypedDict):
    armed: bool
    # Whether a template differs from the default entry, as after a change that was cut short.
    half_written: bool
    trial_refusals: list[str]
    change_refusals: list[str]
    reboot_refusals: list[str]


class KexecWay(TypedDict):
    refusals: list[str]
    # Of the entry that trials by kexec start from, which is known even where the loader's is not.
    line: str | None
    kernel: str | None


class RunState(BootState):
    kexec: KexecWay
    boot_id: str
    node: str
    is_root: bool
    is_switched: bool
    # By the name of a run-time switch: why it cannot be used here.
    switch_refusals: dict[str, str]
    timer_refusals: list[str]
    systemd: bool
    self_reset: list[str]
    # Why a trial could not give back the watchdog that it takes.
    watchdog_stays: str | None
    # By their names in /proc/sys/kernel.
    panic_settings: dict[str, str]
    in_trial: bool
    left: list[Left]
    drained_by: list[str]
    lock: Lock | None
    stray_files: bool
    tenants: list[str]
    neighbours: list[str]
    memory: Memory
    approval: Approval | None
    # By run. Only those that were asked for have their records.
    journals: dict[str, list[Record]]


class Survey(TypedDict):
    facts: Facts
    boot: BootFacts
    notes: list[str]
    in_trial: bool
    runs: RunState
    # Only for an audit, which has no `runs`.
    readiness: Readiness
    hold: str | None


class Look(TypedDict):
    boot_id: str
    # With `known_units`, those that have failed since. Without, all that are in trouble.
    units: list[str]


class Armed(TypedDict):
    boot_id: str
    reboot: bool
    # In the place of an ordinary reboot.
    command: str | None
    repairs: list[str]


class Arrival(Look):
    kept: bool
    still_armed: bool
    problems: list[str]
    absent: list[str]
    boot: BootFacts | None
    facts: Facts
    condition: Condition


class Released(TypedDict):
    left: list[Left]
    problems: list[str]
    repairs: list[str]
