# SPDX-License-Identifier: GPL-3.0-or-later
"""The known flaws that no status file reports, one row each. docs/advisories.md says where the numbers are from."""

from typing import Dict, Tuple

from .advisory import Advisory
from .vulnerabilities import AMD, HYGON, INTEL

_LINUX = "Linux 7.2.13, arch/x86/kernel/cpu"
_INTEL = "Intel's table of affected processors with its history, and its microcode release"


def _cpus(text: str) -> Tuple[str, ...]:
    return tuple(text.split())


def _each(cpus: str, *revisions: int) -> Dict[str, Tuple[int, ...]]:
    return dict.fromkeys(_cpus(cpus), revisions)


def _zen(revisions: str) -> Dict[str, Tuple[int, ...]]:
    """A Zen's revision names its CPU."""
    numbers = (int(word, 16) for word in revisions.split())
    return {f"{(n >> 24) + 15:x}-{n >> 20 & 15:x}{n >> 12 & 15:x}-{n >> 8 & 15:02x}": (n,) for n in numbers}


_ZEN_1 = "17-00..2f 17-50..5f"
_ZEN_2 = "17-30..4f 17-60..7f 17-90..91 17-a0..af"
_BEFORE_ZEN, _AFTER_ZEN_2 = "0f..16", "19..ff"

# Signatures that Intel's table treats alike.
_HASWELL_TO_COFFEE_LAKE = "06-3f-02 06-3f-04 06-4f-01 06-55-03..04 06-56-03..05 06-5e-03 06-8e-09 06-9e-09..0c"
_COFFEE_TO_COMET_LAKE = "06-8e-0a..0b 06-9e-0d 06-a5-02..03 06-a5-05 06-a6-00..01"
_NONE_OF_THESE_FLAWS = (
    "06-5c-0a 06-5f-01 06-86-05 06-86-07 06-96-00..01 06-9c-00 06-ad-00..01 06-ae-01 06-af-03 06-cc-02..03"
)
_NEITHER_REPTAR_NOR_V3A = (
    "06-55-06..07 06-55-0b 06-7a-01 06-7a-08 06-8e-0c 06-aa-04 06-af-02 06-b5-00 06-b6-04 06-be-00 06-c5-02 "
    "06-c6-02 06-c6-04 06-cf-02"
)
_ALDER_LAKE_S, _RAPTOR_LAKE_P = "06-97-02 06-97-05 06-bf-02 06-bf-05", "06-ba-02..03 06-ba-08"
_REPTAR = {
    "06-6a-06": (0x0D0003B9,),
    "06-6c-01": (0x01000268,),
    "06-7e-05": (0xC2,),
    "06-8c-01": (0xB4,),
    "06-8c-02": (0x34,),
    "06-8d-01": (0x4E,),
    "06-8f-04..08": (0x2B0004D0, 0x2C000290),
    **_each(_ALDER_LAKE_S, 0x32),
    "06-9a-03": (0x430,),
    "06-9a-04": (0x430, 0x5),
    "06-a7-01": (0x5D,),
    "06-b7-01": (0x11D,),  # The table called it affected at first, and the release has it.
    **_each(_RAPTOR_LAKE_P, 0x411C),
    "06-bd-01": (0x11F,),  # It came out later. This is its first published revision.
}

ADVISORIES: Dict[str, Advisory] = {
    "spectre_v3a": Advisory(
        "Spectre v3a",
        ("CVE-2018-3640",),
        ("rsre", "rogue_system_register_read"),
        "INTEL-SA-00115; Intel's table of affected processors with its history",
        "2026-02-10",
        vendors=(INTEL, "CentaurHauls", "Shanghai"),
        affected=_each(f"{_HASWELL_TO_COFFEE_LAKE} {_COFFEE_TO_COMET_LAKE}"),
        unaffected=(*_cpus(f"{_NONE_OF_THESE_FLAWS} {_NEITHER_REPTAR_NOR_V3A}"), *_REPTAR),
        microcode_flag="ssbd",
    ),
    "spectre_v3a_arm": Advisory(
        "Spectre v3a on Arm",
        ("CVE-2018-3640",),
        ("spectre_v3a", "rsre", "rogue_system_register_read"),
        "Linux 7.2.13, arch/arm64/kernel/proton-pack.c",
        "2026-10-26",
        architectures=("arm64", "arm"),
        affected=_each("08-d07..d08"),
        # Only Neoverse cores: the facts name the first core, and a small one may have a Cortex-A72 beside it.
        unaffected=_cpus("08-d0c 08-d40 08-d49 08-d4f 08-d83..d84 08-d8e"),
        log_line="detected: Spectre-v3a",
    ),
    "zenbleed": Advisory(
        "Zenbleed",
        ("CVE-2023-20593",),
        source=f"{_LINUX}/amd.c",
        date="2026-10-26",
        vendors=(AMD,),
        affected={**_each(_ZEN_2), **_zen("830107b 860010c 8608107 8701033 8a00009")},
        unaffected=_cpus(f"{_BEFORE_ZEN} {_ZEN_1} {_AFTER_ZEN_2}"),
        log_line="Zenbleed: please update",
        older_file="retbleed",
    ),
    "div0": Advisory(
        "DIV0",
        ("CVE-2023-20588",),
        ("division_by_zero",),
        f"{_LINUX}/amd.c",
        "2026-10-26",
        vendors=(AMD, HYGON),
        affected=_each(_ZEN_1),
        unaffected=_cpus(f"{_BEFORE_ZEN} {_ZEN_2} {_AFTER_ZEN_2}"),
        bug="div0",
        older_file="retbleed",
        needs_smt_off=True,
    ),
    "reptar": Advisory(
        "Reptar",
        ("CVE-2023-23583",),
        ("redundant_prefix",),
        f"INTEL-SA-00950; {_INTEL} 20231114",
        "2026-02-10",
        vendors=(INTEL,),
        affected=_REPTAR,
        unaffected=_cpus(
            f"{_HASWELL_TO_COFFEE_LAKE} {_COFFEE_TO_COMET_LAKE} {_NONE_OF_THESE_FLAWS} {_NEITHER_REPTAR_NOR_V3A}"
        ),
    ),
    "entrysign": Advisory(
        "EntrySign",
        ("CVE-2024-36347", "CVE-2024-56161"),
        source=f"AMD-SB-7033; {_LINUX}/microcode/amd.c",
        date="2026-10-26",
        vendors=(AMD, HYGON),
        # Each is the first after the kernel's last revision with the old signature check.
        affected={
            **_each("17 19 1a-00..2f 1a-40..4f 1a-60..7f"),
            **_zen(
                "8001278 8008210 830107d 860010f 8608109 8701035 8a0000b a00107b a0011db a001244 a00820f a101154 "
                "a10124f a10810a a201030 a201213 a40410a a500014 a60120b a70410a a705209 a70800a a70c00a aa00117 "
                "aa00219 b002147 b008112 b101047 b204032 b404032 b404102 b600032 b608032 b700032"
            ),
        },
        unaffected=_cpus(f"{_BEFORE_ZEN} 1a-50..5f 1a-80..af 1a-c0..ef"),
        needs_firmware=True,
    ),
    "branch_privilege_injection": Advisory(
        "Branch Privilege Injection",
        ("CVE-2024-45332",),
        ("bpi",),
        f"INTEL-SA-01247; {_INTEL} 20250512",
        "2026-02-10",
        vendors=(INTEL,),
        # Intel also lists 06-7a-01, 06-8e-0a, 06-8e-0b and 06-b6-04, but that release has nothing for them, and only
        # firmware may. They are left unknown.
        affected={
            "06-55-07": (0x05003901,),
            "06-55-0b": (0x07002B01,),
            "06-6a-06": (0x0D000404,),
            "06-6c-01": (0x010002D0,),
            "06-7a-08": (0x26,),
            "06-7e-05": (0xCA,),
            "06-8c-01": (0xBC,),
            "06-8c-02": (0x3C,),
            "06-8d-01": (0x56,),
            **_each("06-8e-0c 06-a5-02..03 06-a5-05 06-a6-01", 0x100),
            "06-8f-04..08": (0x2B000639, 0x2C0003F7),
            **_each(_ALDER_LAKE_S, 0x3A),
            "06-9a-03": (0x437,),
            "06-9a-04": (0x437, 0xA),
            "06-9e-0d": (0x104,),
            "06-a6-00": (0x102,),
            "06-a7-01": (0x64,),
            "06-aa-04": (0x24,),
            "06-b5-00": (0xA,),
            "06-b7-01": (0x12F,),
            **_each(_RAPTOR_LAKE_P, 0x4128),
            "06-bd-01": (0x11F,),
            "06-be-00": (0x1D,),
            **_each("06-c5-02 06-c6-02 06-c6-04", 0x118),
            "06-cf-02": (0x210002A9,),
        },
        unaffected=_cpus(f"{_HASWELL_TO_COFFEE_LAKE} {_NONE_OF_THESE_FLAWS}"),
    ),
    "fpdss": Advisory(
        "Floating-Point Divider Stale Data",
        ("CVE-2025-54505",),
        source=f"{_LINUX}/amd.c",
        date="2026-10-26",
        vendors=(AMD, HYGON),
        affected=_each(_ZEN_1),
        unaffected=_cpus(f"{_BEFORE_ZEN} {_ZEN_2} {_AFTER_ZEN_2}"),
        log_line="FPDSS bug detected",
        older_file="spec_rstack_overflow",
    ),
}
