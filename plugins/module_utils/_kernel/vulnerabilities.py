# SPDX-License-Identifier: GPL-3.0-or-later
"""The known flaws, one row each, under the name of the kernel's status file."""

from typing import Dict, NamedTuple, Tuple

INTEL = "GenuineIntel"
AMD = "AuthenticAMD"
HYGON = "HygonGenuine"
ARCHITECTURES = ("x86", "arm64", "arm", "powerpc", "s390", "riscv", "loongarch")


class Vulnerability(NamedTuple):
    title: str
    cves: Tuple[str, ...] = ()
    names: Tuple[str, ...] = ()
    # Who can be affected, so that a missing status file matters. Vendors narrow x86 only; none means all.
    architectures: Tuple[str, ...] = ("x86",)
    vendors: Tuple[str, ...] = ()


def _row(title: str, cves: str, names: str, vendors: Tuple[str, ...] = (), architectures: str = "x86") -> Vulnerability:
    return Vulnerability(
        title, tuple(f"CVE-{cve}" for cve in cves.split()), tuple(names.split()), tuple(architectures.split()), vendors
    )


VULNERABILITIES: Dict[str, Vulnerability] = {
    "meltdown": _row("Meltdown", "2017-5754", "rdcl spectre_v3", (INTEL,), "x86 arm64 powerpc"),
    "spectre_v1": _row("Spectre v1", "2017-5753 2019-1125", "spectre swapgs", (), "x86 arm64 arm powerpc s390"),
    "spectre_v2": _row(
        "Spectre v2",
        "2017-5715 2022-0001 2022-0002 2022-23960 2022-26373 2024-2201",
        "spectre bti branch_target_injection bhi branch_history_injection bhb spectre_bhb pbrsb",
        (),
        "x86 arm64 arm powerpc s390",
    ),
    "spec_store_bypass": _row("Speculative Store Bypass", "2018-3639", "ssb spectre_v4", (), "x86 arm64 powerpc"),
    "l1tf": _row("L1 Terminal Fault", "2018-3615 2018-3620 2018-3646", "foreshadow", (INTEL,), "x86 powerpc"),
    "mds": _row(
        "Microarchitectural Data Sampling",
        "2018-12126 2018-12127 2018-12130 2019-11091",
        "zombieload ridl fallout",
        (INTEL,),
    ),
    "tsx_async_abort": _row("TSX Asynchronous Abort", "2019-11135", "taa zombieload_v2", (INTEL,)),
    "itlb_multihit": _row("iTLB Multihit", "2018-12207", "no_excuses", (INTEL,)),
    "srbds": _row("Special Register Buffer Data Sampling", "2020-0543", "crosstalk", (INTEL,)),
    "mmio_stale_data": _row("MMIO Stale Data", "2022-21123 2022-21125 2022-21166", "mmio", (INTEL,)),
    "retbleed": _row("Retbleed", "2022-29900 2022-29901", "", (INTEL, AMD, HYGON)),
    "spec_rstack_overflow": _row("Speculative Return Stack Overflow", "2023-20569", "srso inception", (AMD, HYGON)),
    "gather_data_sampling": _row("Gather Data Sampling", "2022-40982", "gds downfall", (INTEL,)),
    "reg_file_data_sampling": _row("Register File Data Sampling", "2023-28746", "rfds", (INTEL,)),
    "ghostwrite": _row("GhostWrite", "2024-44067", "", (), "riscv"),
    "indirect_target_selection": _row("Indirect Target Selection", "2024-28956", "its training_solo", (INTEL,)),
    "tsa": _row("Transient Scheduler Attacks", "2024-36350 2024-36357", "", (AMD,)),
    # A report on the microcode, not a flaw: a kernel without this file leaves nothing open.
    "old_microcode": _row("Old microcode", "", "", (INTEL,), ""),
    "vmscape": _row("VMScape", "2025-40300", "", (INTEL, AMD, HYGON)),
}

# One instruction (VERW) serves these four, so the kernel keeps all of them on while any one is.
BUFFER_CLEARING = ("mds", "tsx_async_abort", "mmio_stale_data", "reg_file_data_sampling")
# Clearing does not keep these from a sibling thread.
LEAKS_ACROSS_THREADS = ("mds", "tsx_async_abort", "mmio_stale_data")
