# SPDX-License-Identifier: GPL-3.0-or-later
"""The microcode that runs, against what the firmware loaded and what lies on disk."""

import re
from typing import TYPE_CHECKING, List, Optional, Tuple

from .._host import Host
from .cpu import CPUS, Cpuinfo, number

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Cpu, Microcode, MicrocodeStatus

_FIRMWARE_REVISION = re.compile(r"(?:Updated early from: |updated early: )(0x[0-9a-f]+)")
_LOADED_EARLY = re.compile(r"microcode.* [Uu]pdated early")


def describe_microcode(
    host: Host, cpuinfo: Cpuinfo, cpu: "Cpu", guest: bool, release: Optional[str], log: List[str], warnings: List[str]
) -> "Microcode":
    revisions = _running_revisions(host, cpuinfo)
    lines = "\n".join(log)
    firmware = _FIRMWARE_REVISION.search(lines)
    on_disk = None
    status: MicrocodeStatus = "unknown"
    if guest:
        reason = "A guest sees whatever revision its hypervisor shows. Check the physical host."
    elif not revisions:
        reason = "The kernel reports no microcode revision."
    else:
        # A module is compiled anew for every call, so guests are spared this part.
        from .microcode_disk import newest_on_disk

        on_disk, reason = newest_on_disk(host, cpu, release, min(revisions), lines, warnings)
        status, reason = _judge(revisions, on_disk, reason)
    return {
        "running": _hex(min(revisions, default=None)),
        "revisions": {hex(revision): revisions.count(revision) for revision in sorted(set(revisions))},
        "firmware": _hex(int(firmware.group(1), 16) if firmware else None),
        "loaded_early": bool(_LOADED_EARLY.search(lines)) if "microcode" in lines else None,
        "on_disk": _hex(on_disk),
        "status": status,
        "reason": reason,
        "missing_fixes": None,
    }


def _hex(revision: Optional[int]) -> Optional[str]:
    return None if revision is None else hex(revision)


def _running_revisions(host: Host, cpuinfo: Cpuinfo) -> List[int]:
    in_sysfs = (host.value(f"{CPUS}/{name}/microcode/version", 64) for name in host.list_dir(CPUS, "cpu[0-9]*"))
    return [revision for revision in map(number, cpuinfo.get("microcode") or in_sysfs) if revision]


def _judge(revisions: List[int], on_disk: Optional[int], why_not_on_disk: str) -> Tuple["MicrocodeStatus", str]:
    if len(set(revisions)) > 1:
        return "mixed", "The CPUs run different revisions, so a load failed on some. Check the kernel's log and reboot."
    if on_disk is None:
        return "unknown", why_not_on_disk
    if on_disk > revisions[0]:
        return "outdated", (
            "A newer revision is on disk. Rebuild the initramfs and reboot; "
            "if the kernel still does not load it, update the firmware."
        )
    return "current", "Nothing newer is on disk. The vendor may have published more since the package was installed."
