# SPDX-License-Identifier: GPL-3.0-or-later
"""What is kept of the records while a report is built."""

import copy
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict, TypeVar

from .._experiment.cohorts import PlannedHost
from .._model.facts import Facts, Readiness, State, Vulnerability
from .._model.policy import Verdict
from .._model.records import Better, Category, ChangeRecord, Left, Relation, Status
from .._model.report import Confounder, Contrast, Details, OnHosts, Problem
from .._model.settings import BootMethod, DesignName, Method, Profile, Workload
from .._policy.advisories.assess import Assessment
from .._statistics.estimates import Estimate

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Row = TypeVar("Row", bound=OnHosts)

INDEXES: tuple[Category, ...] = ("application", "micro")
"""The categories of workload that have an overall index. The first that was measured decides."""
# In a large cohort every workload fails somewhere. Those few hosts then leave the index, not the workload.
SHARE_FOR_INDEX = 0.9


class Metric(NamedTuple):
    workload: str
    name: str
    unit: str
    better: Better
    primary: bool
    tool: str
    category: Category

    def value(self, score: float) -> float:
        """A score in the metric's own unit."""
        return math.exp(score if self.better == "higher" else -score)


@functools.cache
def overall(category: Category) -> Metric:
    return Metric("overall", category, "", "higher", True, "", category)


class Finding(NamedTuple):
    """A comparison before its verdict."""

    contrast: Contrast
    metric: Metric
    estimate: Estimate
    details: Details


@dataclass(slots=True)
class ScoredBoot:
    number: int
    profile: str
    runs: dict[Metric, Sequence[float]]
    """0 stands for a run without a valid value."""
    scores: dict[Metric, float] = field(default_factory=dict)
    window: str = ""
    """In a crossover, the period that it shares with other hosts."""
    traffic: dict[str, float] = field(default_factory=dict)
    """By workload."""
    served: Sequence[float] = ()

    def index_score(self, tools: Sequence[Sequence[Metric]]) -> float:
        """One vote a tool, however many workloads it ran."""
        return sum([sum(map(self.scores.__getitem__, own)) / len(own) for own in tools]) / len(tools)


class Observed(NamedTuple):
    """What a profile turned out to be on one host."""

    state: dict[str, str]
    exposure: dict[str, State]
    kernel: str | None
    objections: list[str] | None


class SharedPlan(TypedDict):
    """What like hosts have in common: not, say, the whole kernel command line, which names each one's root device."""

    method: Method
    design: DesignName
    reference: str
    profiles: dict[str, Profile]
    workloads: list[Workload]
    runs: int | None
    seconds: float | None
    boot_method: BootMethod
    relations: dict[str, Relation]


class Placement(NamedTuple):
    """What places a host in a cohort of one experiment."""

    host: PlannedHost
    cohort: str
    """The name that the experiment's plan gave to the cohort."""


@dataclass(slots=True)
class Series:
    """One host's boots in one experiment."""

    host: str
    cohort_name: str
    """The name of the planned cohort, which the report may split further."""
    plan: SharedPlan
    facts: Facts | None
    """None for imported numbers, like `planned`."""
    emulated: bool
    boots: list[ScoredBoot] = field(default_factory=list)
    observed: dict[str, Observed] = field(default_factory=dict)
    tool_versions: dict[str, str] = field(default_factory=dict)
    counters: dict[tuple[str, str, str], float] = field(default_factory=dict)
    """Means by workload, counter and profile."""
    confounders: list[Confounder] = field(default_factory=list)
    runs_pooled: int = 1
    planned: Placement | None = None


class Attempt(NamedTuple):
    """The last attempt at a crossover that a host was in."""

    series: Series
    crossover: tuple[str, str]
    """Its run and cohort."""
    order: tuple[str, int]
    """Its time, and how many attempts the host was in: within one second, the later one follows others."""
    id: str


@dataclass(slots=True)
class Host:
    name: str
    status: Status = "failed"
    reason: str | None = None
    restored: bool | None = None
    left: list[Left] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    cohort_name: str | None = None
    planned: Placement | None = None
    """Of its newest experiment. A host outside the sample has the cohort's name at most, and no settings."""
    facts: Facts | None = None
    """Only what its newest run read."""
    advisories: dict[str, Assessment] = field(default_factory=dict)
    """By those facts and today's catalogue, like `missing_fixes`."""
    missing_fixes: list[str] | None = None
    read_in: str | None = None
    """The id of that run."""
    series: list[Series] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    policy: Verdict | None = None
    policy_given: bool = False
    """Whether it was to be judged."""
    readiness: Readiness | None = None
    hold: str | None = None
    changes: list[ChangeRecord] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """Skipped profiles, rejected boots and failed workloads."""
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Cohort:
    name: str
    members: list[Series]
    unmeasured: list[Host] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def reference(self) -> str:
        return self.members[0].plan["reference"]

    @property
    def method(self) -> Method:
        return self.members[0].plan["method"]

    @property
    def design(self) -> DesignName:
        return self.members[0].plan["design"]

    @property
    def size(self) -> int:
        return len(self.members) + len(self.unmeasured)

    @property
    def emulated(self) -> bool:
        return self.members[0].emulated

    @property
    def vulnerabilities(self) -> dict[str, Vulnerability]:
        """As they are on the default boot."""
        return facts["vulnerabilities"] if (facts := self.members[0].facts) else {}

    @property
    def profiles(self) -> dict[str, Profile]:
        """The definitions of the measured profiles, the reference first."""
        measured = {boot.profile for series in self.members for boot in series.boots}
        planned = {name: profile for series in self.members for name, profile in series.plan["profiles"].items()}
        return {name: planned[name] for name in (self.reference, *planned) if name in measured}

    def observed(self, profile: str) -> list[Observed]:
        return [series.observed[profile] for series in self.members if profile in series.observed]


def collected(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_hosts(rows: Iterable[Row], likeness: Callable[[Row], Hashable] | None = None) -> list[Row]:
    """Rows that differ only in their hosts, or have one `likeness`, become the first of them. The commonest first."""
    merged = []
    for same in grouped(rows, likeness or (lambda row: repr({**row, "hosts": None}))).values():
        merged.append(copy.copy(same[0]))
        merged[-1]["hosts"] = sorted({host for row in same for host in row["hosts"]})
    return sorted(merged, key=lambda row: -len(row["hosts"]))
