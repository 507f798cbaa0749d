# SPDX-License-Identifier: GPL-3.0-or-later
"""What the user asked for, once it has been checked."""

from typing import Any, Literal, TypedDict

from .policy import Policy

Playbook = Literal["audit", "report", "measure", "ab", "restore", "enforce", "rollback"]

# How a host enters a profile: by a boot, not at all, or by a switch for the workload's processes or the whole host.
Method = Literal["boots", "as_found", "process_switch", "host_switch"]
# Who runs what when: each host takes the profiles in turn, or half of the hosts serve on each of two and then swap.
DesignName = Literal["interleaved", "crossover"]
# How a boot that is a trial is started.
BootMethod = Literal["loader", "kexec"]


class Workload(TypedDict):
    label: str
    name: str
    options: dict[str, Any]  # Each workload has options of its own.
    run_on: str | None


class ReadyHook(TypedDict):
    name: str
    files: dict[str, str]  # By when each runs: check, drain, health, undrain.
    options: dict[str, object]


class LadderStep(TypedDict):
    step: str
    opens: list[str]


class Profile(TypedDict, total=False):
    """A key that says nothing is left out. Planning adds `ladder`, and the whole kernel command line as `line`."""

    parameters: list[str]
    remove: list[str]
    kernel: str
    before: str
    workload_options: dict[str, dict[str, Any]]
    run_time: dict[str, str]
    ladder: LadderStep
    line: str


class _StudyProfileExtras(TypedDict, total=False):
    run_time: dict[str, str]


class StudyProfile(_StudyProfileExtras):
    parameters: list[str]
    requires: list[dict[str, str]]


class _StudyExtras(TypedDict, total=False):
    from_policy: str  # The profile that gets, on each host, the parameters that enforcement would give it.


class Study(_StudyExtras):
    name: str
    description: str
    requires: list[dict[str, str]]
    profiles: dict[str, StudyProfile]
    ladder: bool
    workloads: list[object]  # As written, since mitigation_workloads may replace them.
    counters: bool


class CveQuestion(TypedDict):
    id: str
    vulnerabilities: list[str]


class ExperimentSettings(TypedDict):
    """What a plan stores and a resumed run may not change, since its boots could not be compared with the others."""

    profiles: dict[str, Profile] | None
    reference: str | None
    study: Study | None
    workloads: list[Workload]
    counters: bool
    self_test: bool
    sample: int | None
    cohort_by: list[str] | None
    boots_per_profile: int | None
    runs_per_boot: int
    run_seconds: float
    settle_seconds: int
    boot_method: BootMethod
    design: DesignName
    period_seconds: int
    warm_up_seconds: int


class Settings(ExperimentSettings):
    """One key for each variable of meta/variables.yml, and `workload_digests` and `method`."""

    hosts: str | list[str]
    output_dir: str | None
    deliver_host: str | None
    deliver_dir: str | None
    baseline: str | None
    margin_percent: float | None
    budget_percent: float | None
    inputs: list[str] | None
    catalogue: dict[str, Any] | None
    bootloader: str
    policy: Policy | None
    sysroot: str | None
    cve: list[CveQuestion] | None
    draft_policy: bool
    reboot_ok: bool
    load_ok: bool
    serve_ok: bool
    serial: str
    # Always None: a host's own are in `HostContext.failure_domains`.
    failure_domains: None
    canaries: list[str] | None
    max_refused_drains: int
    reboot_seconds: int | None
    allow_slices: bool
    waive: list[str]
    ticket: str | None
    reboot_timeout: int
    return_seconds: int
    hooks: list[ReadyHook]
    drain_tasks: str | None
    health_tasks: str | None
    undrain_tasks: str | None
    reset_tasks: str | None
    deadline: float | None
    install_tools: bool
    dry_run: bool
    resume: str | None
    stage: bool
    without_trial: bool
    keep_trial: bool
    soak_seconds: int
    digest: str | None
    preview_digest: str | None
    release_hold: bool
    method: Method
    workload_digests: dict[str, str]  # By label: enough to tell whether two hosts define a workload alike.
