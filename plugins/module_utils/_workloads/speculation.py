# SPDX-License-Identifier: GPL-3.0-or-later
"""The protections that a process can switch for itself and its descendants, with prctl(2). They need no root."""

import ctypes
import glob
import os
import re
from typing import Dict, Mapping, NamedTuple, Optional

from .._errors import MitigationError, Refusal
from .._host import Host
from .processes import descendants, read_processes

_PR_SET_SPECULATION_CTRL = 53
# The kernel's words are about speculation: to disable that is to protect the process.
_CONTROLS = {"on": 4, "off": 2}


class Protection(NamedTuple):
    which: int
    field: str  # Of /proc/PID/status.
    shown: Dict[str, str]  # What that field says with the protection on, and off.


PROTECTIONS = {
    "store_bypass": Protection(0, "Speculation_Store_Bypass", {"on": "thread mitigated", "off": "thread vulnerable"}),
    "indirect_branch": Protection(
        1, "SpeculationIndirectBranch", {"on": "conditional disabled", "off": "conditional enabled"}
    ),
}


class NotSwitched(Refusal):
    """Figures taken now would pass for the cost of a switch that did nothing."""


def check_wanted(wanted: Mapping[str, str]) -> None:
    if not all(name in PROTECTIONS and value in ("on", "off") for name, value in wanted.items()):
        raise MitigationError(f"protections takes {' and '.join(PROTECTIONS)}, each with 'on' or 'off' in quotes.")


def refusal(host: Host, name: str) -> Optional[str]:
    """Why a process has no say in this here, as far as its status tells."""
    status = host.value("/proc/self/status")
    if _field(name, status) in PROTECTIONS[name].shown.values():
        return None
    return f"A process cannot switch {name} here, so there is no cost to measure. {_describe(name, status)}"


def switch(wanted: Mapping[str, str]) -> None:
    """For this process, and whatever it starts from now on."""
    for name, value in wanted.items():
        arguments = map(ctypes.c_ulong, (PROTECTIONS[name].which, _CONTROLS[value], 0, 0))
        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_SPECULATION_CTRL, *arguments) != 0:
            raise NotSwitched(
                f"The kernel does not let a process switch {name} {value} here "
                f"({os.strerror(ctypes.get_errno())}). {_describe(name, _own_status())}"
            )
    # Where the kernel has decided for every process, the call can succeed and change nothing.
    problem = _problem(wanted, _own_status())
    if problem:
        raise NotSwitched(f"In the workload's process, {problem}")


def verify_family(wanted: Mapping[str, str], supervisor: int) -> None:
    """A server can switch itself, or be switched by its own seccomp filter."""
    for process in descendants(read_processes(), supervisor) if wanted else ():
        for thread in glob.glob(f"/proc/{process}/task/*"):
            # A thread that has ended meanwhile has no status.
            status = Host().value(f"{thread}/status")
            problem = status and _problem(wanted, status)
            if problem:
                raise MitigationError(f"In the workload's process {Host().value(f'{thread}/comm')}, {problem}")


def _own_status() -> str:
    return Host().value("/proc/self/status")


def _problem(wanted: Mapping[str, str], status: str) -> Optional[str]:
    for name, value in wanted.items():
        if _field(name, status) != PROTECTIONS[name].shown[value]:
            return f"{name} is not switched {value}. {_describe(name, status)}"
    return None


def _field(name: str, status: str) -> Optional[str]:
    found = re.search(rf"^{PROTECTIONS[name].field}:\s*(.+)", status, re.MULTILINE)
    return found.group(1) if found else None


def _describe(name: str, status: str) -> str:
    field, shown = PROTECTIONS[name].field, _field(name, status)
    return f"Its status says '{field}: {shown}'." if shown else f"This kernel has no {field} in a process's status."
