# SPDX-License-Identifier: GPL-3.0-or-later
"""The content of report.json. schemas/report.schema.json says what each key means, and a test holds the two equal."""

from typing import Any, Literal, TypedDict

from .facts import MicrocodeStatus, Readiness, ReadinessStatus, RemedyKind, State
from .policy import ActionKind, Expiry, Finding, PolicyStatus
from .records import Better, Category, ChangeResult, Left, Relation, Status
from .settings import BootMethod, CveQuestion, DesignName, Method, Profile

Scope = Literal["host", "cohort"]
SpeedVerdict = Literal[
    "faster", "slower", "negligible", "costs_under_margin", "inconclusive", "unreplicated", "withheld"
]
# What cannot be told from the profile's effect: the change between periods, or a difference in load.
Withheld = Literal["period", "load"]
CostVerdict = Literal["rose", "fell", "negligible", "inconclusive", "unreplicated"]
ProblemKind = Literal["failed_workload", "rejected_boot", "skipped_profile"]


class OnHosts(TypedDict):
    hosts: list[str]


class Remark(OnHosts):
    text: str


class Problem(OnHosts):
    kind: ProblemKind
    subject: str
    reason: str
    output: str | None


class RunStart(TypedDict):
    id: str
    time: str | None


class RunEntry(RunStart):
    playbook: str | None
    self_test: bool
    provenance: dict[str, str]
    hosts: int


class BootEntry(TypedDict):
    boot: int
    profile: str
    cohort: str
    values: dict[str, float]


class HostEntry(TypedDict):
    status: Status
    reason: str | None
    restored: bool | None
    left: list[Left]
    cohort: str | None
    groups: list[str]
    emulated: bool
    cpu: str | None
    guest: bool | None
    kernel: str | None
    microcode: str | None
    microcode_status: MicrocodeStatus | None
    missing_fixes: list[str] | None
    policy: PolicyStatus | None
    readiness: Readiness | None
    read_in: str | None
    change: ChangeResult | None
    confounders: list[str]
    boots: list[BootEntry]


class Sides(TypedDict):
    reference: str
    profile: str


class Movement(TypedDict):
    change_percent: float
    interval_percent: list[float] | None


class Result(Sides, Movement):
    scope: Scope
    better: Better
    verdict: SpeedVerdict
    cost_of: str | None
    cost_percent: float | None
    cost_interval_percent: list[float] | None
    aa_check: bool
    confounded_hosts: int


class Details(TypedDict, total=False):
    """Which of these a comparison has depends on its scope, and on whether it is an index."""

    reference_value: float
    profile_value: float
    boots: list[int]
    hosts: int
    range_percent: list[float] | None
    workloads: list[str]
    left_out: list[str]
    # Only of a crossover.
    load_change_percent: float
    withheld: Withheld


class Figure(TypedDict):
    workload: str
    metric: str
    unit: str
    better: Better
    category: Category
    primary: bool
    emulated: bool
    confounded_hosts: int


class Comparison(Result, Details):  # pylint: disable=duplicate-bases
    name: str
    cohort: str
    workload: str
    metric: str
    unit: str
    category: Category
    primary: bool
    emulated: bool
    p_value: float | None
    q_value: float | None
    degrees_of_freedom: int


class Protection(TypedDict):
    name: str
    title: str
    cves: list[str]


class StateChange(TypedDict):
    name: str
    reference: str | None
    profile: str | None


class Contrast(Sides):
    relation: Relation
    opens: list[Protection]
    closes: list[Protection]
    state_changes: list[StateChange]


class Capacity(TypedDict):
    index: Literal["application", "micro"]
    cost_of: str
    hosts: float
    interval_hosts: list[float]
    established: bool


class Answer(Contrast):
    capacity: Capacity | None
    answer: list[str]
    protection: str


class WorkloadSetup(TypedDict):
    name: str
    options: dict[str, Any]
    run_on: str | None
    tool_version: str | None


class Setup(OnHosts):
    profiles: dict[str, Profile]
    workloads: dict[str, WorkloadSetup]
    runs: int | None
    seconds: float | None
    boot_method: BootMethod


class Confounder(Remark):
    workloads: list[str] | None


class Outliers(TypedDict):
    runs: int
    outlying: int


class CounterEntry(TypedDict):
    workload: str
    counter: str
    values: dict[str, float]


class PeriodSide(OnHosts):
    profile: str
    traffic: dict[str, float]
    share_percent: float | None
    share_per_host_percent: float | None


class PeriodEntry(TypedDict):
    name: str
    start: str | None
    end: str | None
    sides: list[PeriodSide]


class CohortEntry(OnHosts):
    name: str
    size: int
    method: Method
    design: DesignName
    periods: list[PeriodEntry]
    emulated: bool
    reference: str
    profiles: dict[str, list[str]]
    setups: list[Setup]
    contrasts: list[Answer]
    confounders: list[Confounder]
    outlying_runs: dict[str, Outliers]
    counters: list[CounterEntry]
    notes: list[str]


class StepEntry(Sides):
    step: str
    opens: list[Protection]


class StepResult(Result):  # pylint: disable=duplicate-bases
    step: str
    share_percent: float | None
    # None for an overall figure.
    reference_value: float | None
    profile_value: float | None


class Waterfall(TypedDict):
    total: Comparison
    steps: list[StepResult]


class Attribution(TypedDict):
    cohort: str
    emulated: bool
    steps: list[StepEntry]
    waterfalls: list[Waterfall]


class PassedOver(TypedDict):
    profile: str
    reason: str


class Recommendation(OnHosts):
    cohort: str
    profile: str | None
    reason: str
    parameters: list[str]
    policy_fragment: str | None
    gain_percent: float | None
    state_changes: list[StateChange]
    opens: list[Protection]
    cautions: list[str]
    emulated: bool
    passed_over: list[PassedOver]


class Budget(TypedDict):
    percent: float | None
    breaches: list[str]
    unproven: list[str]


class HostGroup(OnHosts):
    name: str
    states: dict[str, State]


class RemedyEntry(TypedDict):
    kind: RemedyKind
    text: str


class ExposureFinding(TypedDict):
    state: State
    text: str
    hole: str | None
    remedy: RemedyEntry | None
    groups: list[int]
    hosts: int


class VulnerabilityEntry(Protection):
    hosts: dict[State, int]
    findings: list[ExposureFinding]


class Revision(OnHosts):
    running: str | None
    on_disk: str | None
    status: str | None


class CpuModel(TypedDict):
    cpu: str
    differs: bool
    revisions: list[Revision]


class ActionEntry(OnHosts):
    kind: ActionKind
    action: str
    subjects: list[str]


class AdvisoryFinding(OnHosts):
    state: State
    text: str
    kind: ActionKind | None
    action: str | None


class AdvisoryEntry(Protection):
    source: str
    date: str
    findings: list[AdvisoryFinding]


class Exposure(TypedDict):
    groups: list[HostGroup]
    vulnerabilities: list[VulnerabilityEntry]
    microcode: list[CpuModel]
    advisories: list[AdvisoryEntry]
    actions: list[ActionEntry]
    asked: list[CveQuestion]


class CveHosts(TypedDict):
    id: str
    exposed: list[str]
    safe: list[str]
    unknown: list[str]


class CveAnswer(CveHosts):
    vulnerabilities: list[str]


class RuleEntry(TypedDict):
    name: str
    ids: list[str]
    passing: list[str]
    excepted: list[str]
    failing: list[str]


class PolicyFinding(Finding, OnHosts):
    pass


class ExpiryEntry(Expiry, OnHosts):
    pass


class Compliance(TypedDict):
    statuses: dict[PolicyStatus, int]
    failing: list[str]
    unchecked: list[str]
    boot_unread: list[str]
    fixable: list[str]
    actions: list[ActionEntry]
    findings: list[PolicyFinding]
    rules: list[RuleEntry]
    expiries: list[ExpiryEntry]
    warnings: list[Remark]


class ChangeEntry(OnHosts):
    action: str
    result: ChangeResult
    added: list[str]
    removed: list[str]
    reason: str | None


class HostChange(OnHosts):
    kind: Literal["microcode", "kernel", "policy", "exposure"]
    subject: str
    before: str
    after: str


class Unpaired(OnHosts):
    workload: str
    reason: str


class Paired(Sides):
    scope: Scope
    name: str
    hosts: int
    workload: str
    metric: str
    better: Better
    emulated: bool


class Moved(Movement):
    verdict: SpeedVerdict
    unit: str
    before_value: float
    value: float


class SpeedChange(Paired, Moved):
    pass


class CostChange(Paired, Movement):
    verdict: CostVerdict
    cost_of: str
    cost_before_percent: float
    cost_percent: float
    # By profile. Empty for a crossover.
    sides: dict[str, Moved]


class Level(Figure):
    scope: Scope
    name: str
    cohort: str
    value: float
    range: list[float] | None


class FoundState(OnHosts):
    cohort: str
    state: dict[str, str]


class Measurement(TypedDict):
    states: list[FoundState]
    levels: list[Level]


class Altered(TypedDict):
    subject: str
    before: str | None
    after: str | None


class Effect(Figure, Movement):
    hosts: int
    before_value: float
    value: float
    verdict: SpeedVerdict
    control_hosts: int
    drift_percent: float | None


class Update(OnHosts):
    cohort: str
    changes: list[Altered]
    effects: list[Effect]


class Baseline(TypedDict):
    runs: list[RunStart]
    hosts_in_both: int
    new_hosts: list[str]
    missing_hosts: list[str]
    changes: list[HostChange]
    unpaired: list[Unpaired]
    speed: list[SpeedChange]
    cost: list[CostChange]
    updates: list[Update]


class ReadinessGroup(Readiness, OnHosts):
    pass


class FleetReadiness(TypedDict):
    statuses: dict[ReadinessStatus, int]
    groups: list[ReadinessGroup]


class Report(TypedDict):
    format: int
    runs: list[RunEntry]
    study: str | None
    margin_percent: float
    cohort_by: list[str]
    statuses: dict[Status, int]
    emulated: bool
    warnings: list[str]
    hosts: dict[str, HostEntry]
    cohorts: list[CohortEntry]
    comparisons: list[Comparison]
    indexes: list[Comparison]
    measurement: Measurement | None
    attribution: list[Attribution]
    recommendations: list[Recommendation]
    budget: Budget
    problems: list[Problem]
    notes: list[Remark]
    exposure: Exposure
    cve: CveAnswer | None
    cves: list[CveHosts]
    policy: Compliance | None
    readiness: FleetReadiness | None
    holds: list[Remark]
    changes: list[ChangeEntry]
    baseline: Baseline | None
