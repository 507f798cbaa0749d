# SPDX-License-Identifier: GPL-3.0-or-later
"""The protections that a process can switch for itself and its descendants, with prctl(2). They need no root."""

import ctypes
import glob
import os
import re
from typing import Dict, Iterable, Mapping, NamedTuple, Optional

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


def switch(wanted: Mapping[str, str]) -> None:
    """For this process, and whatever it starts from now on."""
    for name, value in wanted.items():
        arguments = map(ctypes.c_ulong, (PROTECTIONS[name].which, _CONTROLS[value], 0, 0))
        if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_SPECULATION_CTRL, *arguments) != 0:
            raise NotSwitched(
                f"The kernel does not let a process switch {name} {value} here "
                f"({os.strerror(ctypes.get_errno())}). {_status_of(name, os.getpid())}"
            )
    # Where the kernel has decided for every process, the call can succeed and change nothing.
    verify(wanted, [os.getpid()])


def verify_family(wanted: Mapping[str, str], supervisor: int) -> None:
    """A server can switch itself, or be switched by its own seccomp filter."""
    if wanted:
        verify(wanted, descendants(read_processes(), supervisor))


def verify(wanted: Mapping[str, str], processes: Iterable[int]) -> None:
    for process in processes:
        for thread in glob.glob(f"/proc/{process}/task/*"):
            status = Host().read(f"{thread}/status")
            # A thread that has ended meanwhile has none.
            for name, value in wanted.items() if status else ():
                if _field(name, status or "") != PROTECTIONS[name].shown[value]:
                    raise NotSwitched(
                        f"Switching {name} {value} did not take effect. {_status_of(name, process, status)}"
                    )


def _field(name: str, status: str) -> Optional[str]:
    found = re.search(rf"^{PROTECTIONS[name].field}:\s*(.+)", status, re.MULTILINE)
    return found.group(1) if found else None


def _status_of(name: str, process: int, status: Optional[str] = None) -> str:
    shown = _field(name, status or Host().value(f"/proc/{process}/status"))
    field = PROTECTIONS[name].field
    if shown is None:
        return f"This kernel does not show {field} in a process's status, so it cannot be verified."
    whose = "the workload" if process == os.getpid() else f"its process {Host().value(f'/proc/{process}/comm')}"
    return f"The status of {whose} says '{field}: {shown}'."
