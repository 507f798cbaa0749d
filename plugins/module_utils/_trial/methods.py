# SPDX-License-Identifier: GPL-3.0-or-later
"""Choosing a host's Switch. kexec's code is imported late, since a host compiles every import on each call."""

from typing import TYPE_CHECKING, Optional, Sequence

from .._boot import efi, leaks
from .._boot.detect import BOOTLOADERS, Unsupported, detect
from .._boot.files import load_state
from .._boot.stack import BootStack
from .._errors import MitigationError, Refusal
from .._host import Host
from .switch import KEXEC, LOADER, OneShotEntry, Switch

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import KexecWay


def switch_for(host: Host, bootloader: str, waivers: Sequence[str], method: Optional[str] = None) -> Switch:
    """With no method, the one that can end whatever a run has begun here: a restore has only the host to go by."""
    if method == LOADER:
        return OneShotEntry(detect(host, bootloader), waivers)
    note = load_state(host, leaks.STATE).get(KEXEC)
    # A kernel that kexec started may show less of the loader than the one before it did.
    if note and bootloader == "auto" and note["loader"] in BOOTLOADERS:
        bootloader = note["loader"]
    stack = _stack_to_read(host, bootloader)
    if stack.is_driven and not (method or note):
        return OneShotEntry(stack, waivers)
    from .kexec import Kexec

    return Kexec(stack, waivers)


def kexec_way(host: Host, bootloader: str, waivers: Sequence[str]) -> "KexecWay":
    """Whether any host can be tried by kexec, and from which entry. It changes nothing, and never raises."""
    try:
        switch = switch_for(host, bootloader, waivers, KEXEC)
        refusals = switch.refusals()
    except (MitigationError, OSError, RecursionError) as error:
        return {"refusals": [str(error)], "line": None, "kernel": None}
    try:
        entry = switch.stack.default_entry()
    except MitigationError:
        return {"refusals": refusals, "line": None, "kernel": None}
    return {"refusals": refusals, "line": entry.line, "kernel": entry.release}


def _stack_to_read(host: Host, bootloader: str) -> BootStack:
    stack = None
    try:
        stack = detect(host, bootloader)
        # A loader that we know may have started a UKI, whose line is built in.
        if efi.variable(host, "StubInfo"):
            stack.require_own_line()
        return stack
    except Refusal as error:
        if not (stack or (isinstance(error, Unsupported) and error.stack != "container")):
            raise
        from .._boot.undriven import Undriven

        return Undriven(host, str(error))
