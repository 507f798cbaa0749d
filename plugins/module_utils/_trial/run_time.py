# SPDX-License-Identifier: GPL-3.0-or-later
"""The switches that change the whole host without a reboot. A host with one of them thrown is in a trial.

What was found is saved first, under /run: a reboot resets the switches, and forgets it too.
"""

import contextlib
import json
import re
import shlex
from typing import Dict, List, Mapping, NamedTuple, Optional

from .._errors import MitigationError
from .._host import Host
from . import return_timer
from .running import SWITCHED, is_switched
from .tenants import runs_virtual_machines

_CPU = "/sys/devices/system/cpu"
_ONLINE = f"{_CPU}/online"
_UNDO_SCRIPT = "/run/specfleet-undo.sh"


class Position(NamedTuple):
    word: str  # What the switch's file takes, and reads back.
    shown: str  # A pattern for the kernel's own status.
    parameter: Optional[str]  # What a boot would use instead.


class HostSwitch(NamedTuple):
    file: str
    status: str
    positions: Dict[str, Position]
    for_guests: bool = False


_FLUSH = "kvm-intel.vmentry_l1d_flush="
SWITCHES = {
    "smt": HostSwitch(
        f"{_CPU}/smt/control",
        f"{_CPU}/smt/active",
        {"on": Position("on", "^1$", None), "off": Position("off", "^0$", "nosmt")},
    ),
    "l1d_flush": HostSwitch(
        "/sys/module/kvm_intel/parameters/vmentry_l1d_flush",
        f"{_CPU}/vulnerabilities/l1tf",
        {
            "cond": Position("cond", "(VMX:|L1D) conditional cache flushes", _FLUSH + "cond"),
            "always": Position("always", "(VMX:|L1D) cache flushes", _FLUSH + "always"),
            "never": Position("never", "(VMX:|L1D) vulnerable", _FLUSH + "never"),
        },
        for_guests=True,
    ),
    "nx_huge_pages": HostSwitch(
        "/sys/module/kvm/parameters/nx_huge_pages",
        f"{_CPU}/vulnerabilities/itlb_multihit",
        {
            "on": Position("Y", "Split huge pages", "kvm.nx_huge_pages=force"),
            "off": Position("N", "KVM: Vulnerable", "kvm.nx_huge_pages=off"),
        },
        for_guests=True,
    ),
}


def position_of(host: Host, name: str) -> Optional[str]:
    """Only where the kernel's status agrees. On an immune CPU a write succeeds, and does nothing."""
    switch = SWITCHES[name]
    word, status = host.value(switch.file), host.value(switch.status)
    return next(
        (key for key, one in switch.positions.items() if one.word == word and re.search(one.shown, status)), None
    )


def refusal(host: Host, name: str) -> Optional[str]:
    """Why this switch would do nothing here, or could not be put back."""
    switch, position = SWITCHES[name], position_of(host, name)
    if not host.exists(switch.file):
        return f"This host has no {switch.file}."
    if switch.for_guests and not runs_virtual_machines(host):
        return f"No virtual machine runs here, so switching {name} would do nothing."
    if position is None or (name, position) == ("smt", "off"):
        return f"Switching {name} would do nothing here. {_reading(host, name)}"
    groups = host.list_dir("/sys/fs/cgroup/cpuset") if name == "smt" else []
    if any(host.exists(f"/sys/fs/cgroup/cpuset/{group}/tasks") for group in groups):
        return (
            "This host has cpusets of cgroup v1, which would never get their CPUs back. Use the study smt, which boots."
        )
    return None


def _reading(host: Host, name: str) -> str:
    switch = SWITCHES[name]
    return f"{switch.file} says '{host.value(switch.file)}', and {switch.status} '{host.value(switch.status)}'."


def throw(host: Host, wanted: Mapping[str, str], seconds: int) -> Optional[str]:
    """Put the switches where a profile wants them, under the return timer. Returns why that did not take effect."""
    if is_switched(host):
        # Each period starts from what was found, so none depends on the one before it.
        _put_back(host)
    refused = " ".join(filter(None, (refusal(host, name) for name in wanted)))
    if refused:
        return refused
    _save(host, wanted, seconds)
    for name, position in wanted.items():
        try:
            _put(host, SWITCHES[name].file, SWITCHES[name].positions[position].word)
        except MitigationError as error:
            return str(error)
    return not_holding(host, wanted)


def not_holding(host: Host, wanted: Mapping[str, str]) -> Optional[str]:
    wrong = [name for name, position in wanted.items() if position_of(host, name) != position]
    return " ".join(f"{name} is not {wanted[name]}: {_reading(host, name)}" for name in wrong) or None


def undo(host: Host) -> None:
    """If it fails the host stays in its trial, and a reboot ends that."""
    if is_switched(host):
        _put_back(host)
        host.remove(SWITCHED)


def clean_up(host: Host) -> None:
    host.remove(_UNDO_SCRIPT)


def _save(host: Host, wanted: Mapping[str, str], seconds: int) -> None:
    """Each file with what it said, in the order of putting them back. The last ones are only read."""
    files = [SWITCHES[name].file for name in wanted]
    if "smt" in wanted:
        # Switching SMT on starts threads that were offline before, and a failed switch leaves some offline.
        cpus = (f"{_CPU}/{cpu}/online" for cpu in host.list_dir(_CPU, "cpu[0-9]*"))
        files += filter(host.exists, cpus)
    found = [[path, host.value(path)] for path in files]
    checked = [[_ONLINE, host.value(_ONLINE)]]
    host.write(_UNDO_SCRIPT, _script(found, checked))
    return_timer.install_within_boot(host, f"/bin/sh {_UNDO_SCRIPT}")
    return_timer.extend(host, seconds)
    host.write(SWITCHED, json.dumps({"found": found, "checked": checked}))


def _put_back(host: Host) -> None:
    try:
        saved = json.loads(host.value(SWITCHED))
        found, checked = saved["found"], saved["checked"]
    except (ValueError, KeyError, TypeError) as error:
        raise MitigationError(f"{SWITCHED} is damaged, so only a reboot puts the switches back.") from error
    for path, word in found:
        # What counts is what is read back.
        with contextlib.suppress(MitigationError):
            _put(host, path, word)
    for path, word in found + checked:
        if host.value(path) != word:
            raise MitigationError(f"{path} could not be put back to '{word}', and says '{host.value(path)}'.")


def _put(host: Host, path: str, word: str) -> None:
    """Writing nx_huge_pages drops every guest's page mappings, so nothing is written needlessly."""
    if host.value(path) != word:
        host.set_value(path, word)


def _script(found: List[List[str]], checked: List[List[str]]) -> str:
    """What undo() does, for the return timer, which has no Python."""
    lines = ['is() { [ "$(cat "$1")" = "$2" ]; }']
    lines += [f"is {shlex.quote(path)} {shlex.quote(word)} || echo {shlex.quote(word)} >{path}" for path, word in found]
    lines += [f"is {shlex.quote(path)} {shlex.quote(word)} || exit 1" for path, word in found + checked]
    return "\n".join([*lines, f"rm -f {SWITCHED}", ""])
