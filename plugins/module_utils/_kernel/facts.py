# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that a host says about its CPU's flaws, from files alone."""

import os
import re
from typing import TYPE_CHECKING, Dict, List, Optional, Tuple

from .._host import Host
from .boot import BootView, release_version
from .cpu import CPUS, architecture, describe_cpu, first, parse_cpuinfo
from .log import read_log
from .lookup import Lookup
from .microcode import describe_microcode
from .remedy import find_remedy
from .status import classify, damage, spectre_v2_fields
from .virtual import describe_virtual
from .vulnerabilities import INTEL, VULNERABILITIES, Flaw

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Facts, Smt, State, Vulnerability

_STATUS_FOLDER = f"{CPUS}/vulnerabilities"
_FIRST_KERNEL_WITH_STATUS = (4, 15)
_PAGE = 4096
_ZEN_5 = 0x1A


def gather_facts(host: Host, catalogue: Lookup) -> Tuple["Facts", List[str]]:
    warnings: List[str] = []
    cpuinfo = parse_cpuinfo(host.read("/proc/cpuinfo") or "")
    uname = _uname(host)
    arch = architecture(cpuinfo, uname)
    cpu = describe_cpu(cpuinfo, arch)
    # LoongArch, MIPS, SPARC and older RISC-V kernels name no vendor.
    if not cpu["vendor"] and not first(cpuinfo, "CPU Family", "cpu model", "ncpus active", "isa"):
        warnings.append("/proc/cpuinfo is missing or damaged, so the CPU is unknown.")
    cpu["cores"] = cpu["cores"] or _count_cores(host)
    log = read_log(host)
    virtual = describe_virtual(host, arch, cpuinfo, cpu["flags"], log)
    release = uname.partition(" ")[0] if release_version(uname) else None
    if not release:
        warnings.append("/proc/sys/kernel/osrelease is missing or damaged, so the kernel's release is unknown.")
    facts: Facts = {
        "architecture": arch,
        "cpu": cpu,
        "kernel": {"release": release, "cmdline": _cmdline(host, warnings), "log": log, "pti": None},
        "smt": _smt(host),
        "virtual": virtual,
        "microcode": describe_microcode(host, cpuinfo, cpu, virtual["guest"], release, log, warnings),
        "vulnerabilities": {},
    }
    running = facts["microcode"]["running"]
    if running and not virtual["guest"]:
        from .advisory import missing_fixes

        facts["microcode"]["missing_fixes"] = missing_fixes(catalogue.advisories, cpu, int(running, 16))
    facts["vulnerabilities"] = _vulnerabilities(host, facts, catalogue, warnings)
    facts["kernel"]["pti"] = _pti(facts)
    boot = BootView(facts, catalogue)
    for name, entry in facts["vulnerabilities"].items():
        entry.update(corrected_entry(name, facts))
        if entry["state"] == "not_affected" and boot.tokens_hiding(name):
            entry["state"] = "unknown"
        entry["remedy"] = find_remedy(name, boot)
    return facts, warnings


def reread(facts: "Facts", catalogue: Lookup) -> "Facts":
    """Stored facts as this version reads the kernel's words. An earlier one took more of them for mitigated."""
    stored = facts.get("vulnerabilities") or {}
    changed = {name: entry for name in stored for entry in [corrected_entry(name, facts)] if entry is not stored[name]}
    if not changed:
        return facts
    facts = {**facts, "vulnerabilities": {**stored, **changed}}
    boot = BootView(facts, catalogue)
    for name, entry in changed.items():
        entry["remedy"] = find_remedy(name, boot)
    return facts


def corrected_entry(name: str, facts: "Facts") -> "Vulnerability":
    """The flaw's own entry, or a corrected copy if the facts call it mitigated though it is not."""
    entry = facts["vulnerabilities"][name]
    if entry["state"] != "mitigated" or not entry.get("text"):
        return entry
    state, hole = classify(name, entry["text"])
    unsaid = VULNERABILITIES[name].hole_without_stibp if name in VULNERABILITIES else None
    if state == "mitigated" and unsaid and _threads_share_predictions(facts):
        hole = unsaid
    if hole:
        return {**entry, "state": "partial", "hole": hole}
    return {**entry, "state": state} if state == "vulnerable" else entry


def _threads_share_predictions(facts: "Facts") -> bool:
    """Intel's Enhanced IBRS keeps sibling threads apart as STIBP does. AMD's Automatic IBRS does not."""
    spectre_v2 = facts["vulnerabilities"].get("spectre_v2")
    text = (spectre_v2.get("text") or "") if spectre_v2 else ""
    enhanced = facts["cpu"]["vendor"] == INTEL and re.match(r"\w+: (Enhanced|eIBRS)", text)
    return facts["smt"]["active"] is not False and not enhanced and not re.search(r"STIBP: (forced|always-on)", text)


def mitigation_state(facts: "Facts") -> Dict[str, str]:
    """What two boots are compared by."""
    state = {name: entry["text"] for name, entry in facts["vulnerabilities"].items() if entry["text"]}
    words = {True: "on", False: "off", None: "unknown"}
    return dict(state, smt=words[facts["smt"]["active"]], pti=words[facts["kernel"]["pti"]])


def _line(host: Host, path: str) -> Optional[str]:
    text = host.value(path, 16 * _PAGE)
    return text if re.fullmatch(r"[ -~]+", text) else None


def _uname(host: Host) -> str:
    """The release, then whatever else may name the machine."""
    if host.is_live:
        return f"{os.uname().release} {os.uname().machine}"
    saved = _line(host, "/sos_commands/kernel/uname_-a") or _line(host, "/uname") or _line(host, "/proc/version") or ""
    # "Linux HOST RELEASE ..." and "Linux version RELEASE ..." both have it third.
    words = [_line(host, "/proc/sys/kernel/osrelease"), *saved.split()[2:], _line(host, "/proc/sys/kernel/arch")]
    return " ".join(filter(None, words))


def _cmdline(host: Host, warnings: List[str]) -> Optional[str]:
    content = host.read_bytes("/proc/cmdline", 16 * _PAGE)
    line = (content or b"").decode("utf-8", "replace").strip()
    if not content or re.search(r"[\x00-\x08\x0e-\x1f]", line):
        warnings.append("/proc/cmdline is missing or damaged, so the kernel's parameters are unknown.")
        return None
    return line


def _count_cores(host: Host) -> Optional[int]:
    lists = (_line(host, f"{CPUS}/{cpu}/topology/thread_siblings_list") for cpu in host.list_dir(CPUS, "cpu[0-9]*"))
    return len(set(filter(None, lists))) or None


def _smt(host: Host) -> "Smt":
    control = _line(host, f"{CPUS}/smt/control") or ""
    known = re.fullmatch(r"on|off|forceoff|notsupported|notimplemented|\d+", control)
    active = {"0": False, "1": True}.get(_line(host, f"{CPUS}/smt/active") or "")
    return {"control": control if known else "unknown", "active": active}


def _pti(facts: "Facts") -> Optional[bool]:
    """On a CPU that is immune to Meltdown, the status does not show that isolation was forced on."""
    meltdown = facts["vulnerabilities"].get("meltdown")
    flags = facts["cpu"]["flags"]
    if "pti" in flags or "kaiser" in flags or (meltdown and meltdown["text"] == "Mitigation: PTI"):
        return True
    if facts["architecture"] == "x86" and flags:
        return False
    if any(re.search(r"page table isolation (\(KPTI\)|forced ON)", line) for line in facts["kernel"]["log"]):
        return True
    forced_off = any("page table isolation forced OFF" in line for line in facts["kernel"]["log"])
    return False if forced_off or (meltdown and meltdown["state"] == "vulnerable") else None


def _vulnerabilities(host: Host, facts: "Facts", catalogue: Lookup, warnings: List[str]) -> Dict[str, "Vulnerability"]:
    names = [name for name in host.list_dir(_STATUS_FOLDER) if re.fullmatch(r"\w+", name, re.ASCII)]
    found = {name: _read_status(host, name, catalogue.flaw(name), facts, warnings) for name in names}
    version = release_version(facts["kernel"]["release"])
    kernel_is_silent = bool(names) or (version is not None and version < _FIRST_KERNEL_WITH_STATUS)
    if not names:
        cause = "this kernel is too old to have it" if kernel_is_silent else "it is hidden or was not collected"
        warnings.append(f"{_STATUS_FOLDER} is missing or empty: {cause}. Nothing is known to be mitigated.")
    for name, flaw in catalogue.vulnerabilities.items():
        if name not in found and catalogue.concerns(name, facts["architecture"], facts["cpu"]["vendor"]):
            found[name] = _entry(flaw, "unreported" if kernel_is_silent else "unknown")
    return dict(sorted(found.items()))


def _entry(flaw: Flaw, state: "State", text: str = "") -> "Vulnerability":
    return {"state": state, "text": text, "title": flaw.title, "cves": list(flaw.cves), "remedy": None}


def _read_status(host: Host, name: str, flaw: Flaw, facts: "Facts", warnings: List[str]) -> "Vulnerability":
    path = f"{_STATUS_FOLDER}/{name}"
    content = host.read(path, _PAGE)
    problem = "cannot be read (try as root)" if content is None else damage(name, content)
    if content is None or problem:
        warnings.append(f"{path} {problem}, so its state is unknown.")
        return _entry(flaw, "unknown")
    text = content.strip()
    state, hole = classify(name, text)
    if state == "unknown" and not text.startswith("Unknown"):
        warnings.append(f"{path} has wording that is not understood, so its state is unknown.")
    if state == "mitigated":
        hole = _hole_on_this_host(host, name, text, facts)
    entry = _entry(flaw, "partial" if hole else state, text)
    if hole:
        entry["hole"] = hole
    if name == "spectre_v2":
        entry["fields"] = spectre_v2_fields(text)
    return entry


def _hole_on_this_host(host: Host, name: str, text: str, facts: "Facts") -> Optional[str]:
    """Two mitigations are complete on some hosts only."""
    cpu = facts["cpu"]
    before_zen_5 = cpu["family"] in range(0x17, _ZEN_5) and "srso_user_kernel_no" not in cpu["flags"]
    if name == "spec_rstack_overflow" and "VMEXIT only" in text and before_zen_5:
        return "guests cannot exploit it, but this host's own processes can"
    if name == "tsa" and text.endswith("boundary") and _line(host, "/sys/module/kvm_amd/refcnt") not in (None, "0"):
        return "the boundary between this host and its guests is open"
    return None
