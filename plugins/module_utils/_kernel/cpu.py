# SPDX-License-Identifier: GPL-3.0-or-later
"""The processor, from /proc/cpuinfo as each architecture writes it."""

import re
from typing import TYPE_CHECKING, Dict, List, Optional

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Cpu

Cpuinfo = Dict[str, List[str]]

CPUS = "/sys/devices/system/cpu"

_FIELD = re.compile(r"^((?:# )?\w[^:\n]*):(.*)$", re.M)
_ARM_IMPLEMENTERS = {
    0x41: "ARM",
    0x42: "Broadcom",
    0x43: "Cavium",
    0x46: "Fujitsu",
    0x48: "HiSilicon",
    0x4E: "NVIDIA",
    0x50: "APM",
    0x51: "Qualcomm",
    0x61: "Apple",
    0x6D: "Microsoft",
    0xC0: "Ampere",
}
_MACHINES = (
    ("x86", r"x86_64|amd64|i[3-6]86"),
    ("arm64", r"aarch64|arm64"),
    ("arm", r"armv\d\w*|armmp"),
    ("powerpc", r"(ppc|powerpc)(64)?(le|el)?"),
    ("s390", r"s390x?"),
    ("riscv", r"riscv\d*"),
    ("loongarch", r"loong(arch)?64"),
)


def parse_cpuinfo(text: str) -> Cpuinfo:
    """Each field's values, one for every CPU that has it. A last line that was cut short is left out."""
    fields: Cpuinfo = {}
    for name, value in _FIELD.findall(text[: text.rfind("\n") + 1]):
        fields.setdefault(name.rstrip(), []).append(value.strip())
    return fields


def first(cpuinfo: Cpuinfo, *names: str) -> Optional[str]:
    values = (cpuinfo[name][0] for name in names if name in cpuinfo)
    return next((value for value in values if re.fullmatch(r"[ -~]+", value)), None)


def number(text: Optional[str]) -> Optional[int]:
    try:
        return int(text or "", 0)
    except ValueError:
        return None


def architecture(cpuinfo: Cpuinfo, machine: str) -> Optional[str]:
    """The kernel's name for the architecture. `machine` is any text that may name it, such as uname's."""
    if "S390" in (first(cpuinfo, "vendor_id") or ""):
        return "s390"
    if "vendor_id" in cpuinfo:
        return "x86"
    if "CPU implementer" in cpuinfo:
        return "arm" if first(cpuinfo, "CPU architecture") in ("5", "6", "7") else "arm64"
    if "timebase" in cpuinfo or (first(cpuinfo, "cpu") or "").startswith(("POWER", "Power")):
        return "powerpc"
    if "CPU Family" in cpuinfo:
        return "loongarch"
    if "hart" in cpuinfo:
        return "riscv"
    return next((name for name, pattern in _MACHINES if re.search(rf"\b({pattern})\b", machine)), None)


def describe_cpu(cpuinfo: Cpuinfo, arch: Optional[str]) -> "Cpu":
    vendor = first(cpuinfo, "vendor_id", "mvendorid")
    model_name = first(cpuinfo, "model name", "Model Name", "cpu model", "cpu", "uarch")
    if "CPU implementer" in cpuinfo:
        implementer = first(cpuinfo, "CPU implementer")
        vendor = _ARM_IMPLEMENTERS.get(number(implementer) or 0, implementer)
        model_name = model_name or f"{vendor} part {first(cpuinfo, 'CPU part')}"
    elif arch == "powerpc":
        vendor = "IBM"
    elif arch == "s390":
        machine = re.search(r"machine = (\w+)", first(cpuinfo, "processor 0") or "")
        model_name = f"IBM Z {machine.group(1)}" if machine else None
    logical_cpus = number(first(cpuinfo, "# processors", "ncpus active")) or len(cpuinfo.get("processor", ())) or None
    cores = set(zip(cpuinfo.get("physical id", ()), cpuinfo.get("core id", ())))
    return {
        "vendor": vendor,
        "model_name": model_name,
        "family": number(first(cpuinfo, "cpu family", "CPU architecture")),
        "model": number(first(cpuinfo, "CPU part", "model")),
        "stepping": number(first(cpuinfo, "stepping", "CPU revision")),
        "logical_cpus": logical_cpus,
        "cores": len(cores) or None,
        "flags": (first(cpuinfo, "flags", "Features", "features") or "").split(),
        "bugs": " ".join(cpuinfo["bugs"][:1]).split() if "bugs" in cpuinfo else None,
    }
