# SPDX-License-Identifier: GPL-3.0-or-later
"""What a host reports of its CPU, kernel and boot loader. See docs/states.md. None means that it cannot be known."""

from typing import Literal, TypedDict

State = Literal["not_affected", "mitigated", "partial", "vulnerable", "unknown", "unreported"]
RemedyKind = Literal["parameter", "microcode", "kernel", "hypervisor", "none"]
CheckResult = Literal["effective", "not_applicable", "unverifiable", "missing", "ineffective", "invalid"]
MicrocodeStatus = Literal["current", "outdated", "mixed", "unknown"]
ReadinessStatus = Literal["ready", "needs_kexec", "needs_drain", "measure_only", "blocked", "unknown"]
TriedBy = Literal["loader", "kexec"]


class Remedy(TypedDict):
    kind: RemedyKind
    text: str
    add: list[str]
    remove: list[str]


class _VulnerabilityExtras(TypedDict, total=False):
    hole: str | None  # What a partial mitigation leaves open.
    fields: dict[str, str]  # The parts of spectre_v2's text.


class Vulnerability(_VulnerabilityExtras):
    state: State
    text: str
    title: str
    cves: list[str]
    remedy: Remedy | None


class _NewerCpu(TypedDict, total=False):
    bugs: list[str] | None


class Cpu(_NewerCpu):
    vendor: str | None
    model_name: str | None
    family: int | None
    model: int | None
    stepping: int | None
    logical_cpus: int | None
    cores: int | None
    flags: list[str]


class Kernel(TypedDict):
    release: str | None
    cmdline: str | None
    log: list[str]
    pti: bool | None


class Smt(TypedDict):
    control: str
    active: bool | None


class Virtual(TypedDict):
    guest: bool
    container: bool
    emulated: bool
    hypervisor: str | None


class _NewerMicrocode(TypedDict, total=False):
    missing_fixes: list[str] | None


class Microcode(_NewerMicrocode):
    running: str | None
    revisions: dict[str, int]
    firmware: str | None
    loaded_early: bool | None
    on_disk: str | None
    status: MicrocodeStatus
    reason: str


class Facts(TypedDict):
    architecture: str | None
    cpu: Cpu
    kernel: Kernel
    smt: Smt
    virtual: Virtual
    microcode: Microcode
    vulnerabilities: dict[str, Vulnerability]


class Check(TypedDict):
    """Whether a kernel parameter took effect, or will."""

    parameter: str
    result: CheckResult
    reason: str


class CommandLines(TypedDict):
    running: str | None
    next_boot: str | None
    default: str | None
    template: str | None


class BootFacts(TypedDict):
    loader: str | None
    stack: str | None
    booted_in_lab: bool
    lines: CommandLines
    default_kernel: str | None
    # Whether the default entry's kernel or initramfs may have been written since the host started. Old records lack it.
    has_new_files: bool | None
    kernels: list[str]
    notes: list[str]
    trial_refusals: list[str]
    change_refusals: list[str]
    reboot_refusals: list[str]


class Readiness(TypedDict):
    """How a host can be tried and changed, or what stands in the way."""

    status: ReadinessStatus
    tried_by: TriedBy | None
    obstacles: list[str]


class Condition(TypedDict):
    """What else, besides its mitigations, decides how fast a host is."""

    governor: str | None
    energy_preference: str | None
    turbo: bool | None
    frequency_mhz: int | None
    frequency_limit_mhz: int | None
    throttle_events: int | None
    load_average: float | None
    smt: str | None
    online_cpus: str | None
    memory_mb: int | None
    transparent_huge_pages: str | None
    huge_pages: int | None
    numa_balancing: int | None
    swappiness: int | None
    clock_source: str | None
    store_bypass: str | None
    indirect_branch: str | None
    kernel: str | None
    microcode: str | None
