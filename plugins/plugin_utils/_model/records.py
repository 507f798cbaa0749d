# SPDX-License-Identifier: GPL-3.0-or-later
"""Every kind of record. docs/formats.md describes them.

A `total=False` base holds what only some records of a kind have: those of newer releases, or not those of imported CSV.
"""

from collections.abc import Iterable
from typing import Any, Literal, TypedDict, TypeVar, cast, get_args

from ...module_utils._record import new_record
from .facts import BootFacts, Check, Condition, Facts, Readiness, State
from .policy import BoundChange, Managed, Verdict, WantedChange
from .settings import BootMethod, CveQuestion, DesignName, ExperimentSettings, Method, Playbook, Profile, Workload

Status = Literal["measured", "audited", "skipped", "failed", "unreachable"]
IN_TRIAL_NOTE = "The host is in a trial boot, so this is not the state of its default entry."
Left = Literal["locked", "drained", "in_trial"]
Hook = Literal["check", "drain", "health", "undrain", "reset"]
# The first three are trials. The others are of the default entry, and a soak is no new boot.
Purpose = Literal["proof", "measured", "candidate", "adopt", "home", "soak"]
ChangeResult = Literal["unchanged", "held", "planned", "staged", "applied", "reverted", "unknown"]
# What is still done for a host whose own part in the run has ended.
FollowUp = Literal["return", "revert"]
Better = Literal["higher", "lower"]
Category = Literal["application", "micro", "control"]
# Of a profile's protection to the reference's.
Relation = Literal[
    "less_protected", "more_protected", "mixed", "other_mechanism", "other_settings", "identical", "unknown"
]

# The period of a measurement that failed before the first reboot. No boot has it, so it is never scored.
DRY_RUN = "dry_run"


class _Envelope(TypedDict, total=False):
    """`stamped` fills these in."""

    format: int
    id: str
    run: str
    time: str | None
    host: str
    # One invocation of the playbook. A resumed run has a new attempt and its old id.
    attempt: str


class RunOptions(TypedDict, total=False):
    margin_percent: float | None
    budget_percent: float | None
    cohort_by: list[str] | None
    cve: CveQuestion | None  # Release 1.0.0 took only one.
    cves: list[CveQuestion] | None
    draft_policy: bool  # Of one report only: no run stores it.
    catalogue: dict[str, Any] | None
    study: str | None
    policy: bool
    self_test: bool


class _RunExtras(_Envelope, total=False):
    replaces: list[str]
    options: RunOptions
    provenance: dict[str, str]
    warnings: list[str]


class RunRecord(_RunExtras):
    kind: Literal["run"]
    playbook: Playbook | Literal["import"]
    # Each host's groups.
    hosts: dict[str, list[str]]


class DigestRecord(_Envelope):
    kind: Literal["digest"]
    digest: str
    # By host.
    changes: dict[str, BoundChange]


class _FactsExtras(_Envelope, total=False):
    readiness: Readiness
    hold: str


class FactsRecord(_FactsExtras):
    kind: Literal["facts"]
    facts: Facts
    groups: list[str]
    boot: BootFacts | None
    warnings: list[str]


class PolicyRecord(_Envelope, Verdict):
    kind: Literal["policy"]


class PlanDraft(TypedDict, total=False):
    """What can be planned for a host without knowing the others."""

    # Absent for boots.
    method: Method
    # Absent for interleaved.
    design: DesignName
    reference: str | None
    profiles: dict[str, Profile]
    skipped_profiles: dict[str, str]
    workloads: list[Workload]
    runs: int
    seconds: float
    default_line: str
    boot_method: BootMethod
    kernel: str | None
    notes: list[str]
    inputs: ExperimentSettings


class _PlanExtras(_Envelope, PlanDraft, total=False):
    schedule: list[str]
    # Only from CSV.
    relations: dict[str, Relation]
    emulated: bool


class PlanRecord(_PlanExtras):  # pylint: disable=duplicate-bases
    kind: Literal["plan"]
    cohort: str


class _BootExtras(_Envelope, total=False):
    period: str
    # Boots with the same one were measured over the same clock time. In a crossover: ATTEMPT/1 or ATTEMPT/2.
    window: str
    cmdline: str
    state: dict[str, Any]
    exposure: dict[str, State]
    checks: list[Check]
    condition: Condition
    rejected: str | None
    drops_profile: bool
    objections: list[str] | None


class BootRecord(_BootExtras):
    kind: Literal["boot"]
    boot: int
    boot_id: str
    profile: str


class MetricValues(TypedDict):
    name: str
    unit: str
    better: Better
    primary: bool
    values: list[float | None]


class Reply(TypedDict):
    """What Prometheus answered. A long body is cut short, and one that is not the API's is left out."""

    query: str
    time: float | None
    status: int
    body: str


class Figures(TypedDict, total=False):
    """What a source gives for a workload. A failure has only `error`, and `output` or `replies`."""

    metrics: list[MetricValues]
    tool: str
    category: Category | Literal[""]
    tool_version: str
    activity: list[dict[str, float]]
    counters: dict[str, Any]
    # Of live traffic: the host's requests a second, and the window's start and end in Unix seconds.
    traffic: float
    served: list[float]
    replies: list[Reply]
    notes: list[str]
    error: str
    output: str


class _MeasurementExtras(_Envelope, Figures, total=False):
    period: str
    options: dict[str, Any]


class MeasurementRecord(_MeasurementExtras):  # pylint: disable=duplicate-bases
    kind: Literal["measurement"]
    boot_id: str
    workload: str


class _LastChangeExtras(TypedDict, total=False):
    # Whether the host was running `before` at the time.
    has_run: bool


class LastChange(_LastChangeExtras):
    before: str
    after: str
    managed: Managed


class Memory(TypedDict):
    """What enforcement keeps on a host, so that a rollback needs no policy and no controller's disk."""

    # The parameters that we added.
    managed: Managed
    # What a rollback would undo.
    last: LastChange | None
    # After a rollback: who and when, and the change that it undid, which the running boot may still have.
    hold: str | None
    undone: LastChange | None


class _IntentExtras(_Envelope, total=False):
    # Whether, after its canary, the host stays in its trial instead of booting the new default entry.
    keep_trial: bool
    # How the change is tried; None if it is not.
    boot_method: BootMethod | None


class IntentRecord(_IntentExtras, WantedChange):
    kind: Literal["intent"]
    cohort: str
    purposes: list[Purpose]
    staged: bool
    memory: Memory
    old_memory: Memory
    notes: list[str]


class ChangeRecord(_Envelope):
    kind: Literal["change"]
    action: Playbook
    before: str | None
    after: str | None
    result: ChangeResult
    reason: str | None


class _OutcomeExtras(_Envelope, total=False):
    refused: bool
    cohort: str


class OutcomeRecord(_OutcomeExtras):
    kind: Literal["outcome"]
    status: Status
    reason: str | None
    restored: bool | None


class StateRecord(_Envelope):
    """What the host has said of itself, or is about to be put in."""

    kind: Literal["state"]
    left: list[Left]


class _ClaimedExtras(_Envelope, total=False):
    follow_up: FollowUp | None
    domains: list[str]
    found: list[Left]
    left: list[Left]
    boot_id: str
    known_units: list[str]


class ClaimedRecord(_ClaimedExtras):
    kind: Literal["claimed"]


class DefaultChange(TypedDict):
    """A new line for the default entry. One that is `undoing` takes any line that it finds."""

    old: str
    new: str
    add: list[str]
    remove: list[str]
    write: bool
    undoing: bool
    memory: Memory
    remember_first: bool
    message: str


class Keeping(TypedDict):
    """For a trial that is to go on running: its line, and the settings that the host had before it."""

    line: str
    panic_settings: dict[str, str]


class _AskedBootExtras(TypedDict, total=False):
    # For a trial: its line without the tokens that every trial gets, and whether it may protect less.
    line: str | None
    kernel: str | None
    exposes: bool
    number: int | None
    profile: str | None
    # For a period within the running boot: the switches of the whole host that it throws, if any.
    switches: dict[str, str]
    # For the default entry: a change to make first, and a reboot even if the host is not in a trial.
    change: DefaultChange | None
    reboot: bool
    spare_tenants: bool
    keep: Keeping | None


class AskedBoot(_AskedBootExtras):
    purpose: Purpose
    description: str


class AskedRecord(_Envelope):
    kind: Literal["asked"]
    boot: AskedBoot
    marker: str | None
    after_failure: bool


class ArmedRecord(_Envelope):
    kind: Literal["armed"]
    reboot: bool
    boot_id: str


class _ArrivedExtras(_Envelope, total=False):
    known_units: list[str]


class ArrivedRecord(_ArrivedExtras):
    kind: Literal["arrived"]
    purpose: Purpose
    boot_id: str
    trial: bool


class PassedRecord(_Envelope):
    kind: Literal["passed"]
    hook: Hook


class FailureRecord(_Envelope):
    kind: Literal["failure"]
    status: Status
    reason: str
    error_kind: str | None
    hook: Hook | None


class ResetRecord(_Envelope):
    kind: Literal["reset"]


class _ReleasedExtras(_Envelope, total=False):
    # Its drain was refused, and it is back in service as it was.
    passed_over: bool
    left: list[Left]


class ReleasedRecord(_ReleasedExtras):
    kind: Literal["released"]
    finished: bool


class ForgottenRecord(_Envelope):
    kind: Literal["forgotten"]


Record = (
    RunRecord
    | DigestRecord
    | FactsRecord
    | PolicyRecord
    | PlanRecord
    | BootRecord
    | MeasurementRecord
    | IntentRecord
    | ChangeRecord
    | OutcomeRecord
    | StateRecord
    | ClaimedRecord
    | AskedRecord
    | ArmedRecord
    | ArrivedRecord
    | PassedRecord
    | FailureRecord
    | ResetRecord
    | ReleasedRecord
    | ForgottenRecord
)
AnyRecord = TypeVar("AnyRecord", bound=Record)


def stamped(record: AnyRecord, run: str, **envelope: str | None) -> AnyRecord:
    """A new record of that run, with its own id and time unless `envelope` gives them."""
    stamp = {**new_record(record["kind"], run), **envelope}
    # The envelope comes first in the stored line, and replaces any that the record had.
    return cast(AnyRecord, {**stamp, **record, **stamp})


def period_of(record: BootRecord | MeasurementRecord) -> str:
    """Without one of its own, the period is the whole boot."""
    return record.get("period") or record["boot_id"]


def kind_of(record_type: type) -> str:
    return str(get_args(record_type.__annotations__["kind"])[0])


_KINDS = {record_type: kind_of(record_type) for record_type in get_args(Record)}


def of_kind(records: Iterable[Record], record_type: type[AnyRecord]) -> list[AnyRecord]:
    kind = _KINDS[record_type]
    return cast("list[AnyRecord]", [record for record in records if record["kind"] == kind])


def last_of(records: Iterable[Record], record_type: type[AnyRecord]) -> AnyRecord | None:
    return next(reversed(of_kind(records, record_type)), None)
