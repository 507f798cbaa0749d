# SPDX-License-Identifier: GPL-3.0-or-later
"""How a host can be tried and changed, or what stands in the way. It changes nothing."""

import os
from typing import TYPE_CHECKING, List, Optional, Sequence

from .._errors import MitigationError
from .._host import Host
from . import return_timer
from .methods import kexec_way
from .state import STATE_FOLDER, read_memory
from .tenants import tenant_refusals

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import BootFacts, Readiness, ReadinessStatus, TriedBy

_NEEDS_KEXEC = "It can be tried by kexec: set mitigation_boot_method=kexec."


def readiness(host: Host, boot: "BootFacts", bootloader: str, waivers: Sequence[str], method: str) -> "Readiness":
    if host.is_live and os.geteuid() != 0 and boot["stack"] != "container":
        return _result("unknown", None, ["Only root can read all that decides this. Run the audit with --become."])
    tried_by: Optional[TriedBy] = "loader"
    obstacles = boot["trial_refusals"]
    if obstacles:
        by_kexec = kexec_way(host, bootloader, waivers)["refusals"]
        tried_by, obstacles = (None, obstacles + by_kexec) if by_kexec else ("kexec", [])
    if tried_by:
        obstacles = return_timer.refusals(host, waivers)
    if obstacles:
        return _result("blocked", None, obstacles + boot["change_refusals"])
    tenants = tenant_refusals(host, waivers)
    unasked = [_NEEDS_KEXEC] if tried_by == "kexec" and method != tried_by else []
    if boot["change_refusals"]:
        return _result("measure_only", tried_by, boot["change_refusals"] + tenants)
    if unasked:
        return _result("needs_kexec", tried_by, unasked + boot["trial_refusals"] + tenants)
    return _result("needs_drain" if tenants else "ready", tried_by, tenants)


def read_hold(host: Host, notes: List[str]) -> Optional[str]:
    """When and by whom a rollback has put the host on hold. An audit may lack the right to read that."""
    try:
        if host.exists(STATE_FOLDER) and not os.access(host.path(STATE_FOLDER), os.X_OK):
            raise MitigationError(f"Only root can read {STATE_FOLDER}. Run the audit with --become.")
        return read_memory(host)["hold"]
    except MitigationError as error:
        notes.append(f"Whether a rollback holds this host is unknown. {error}")
        return None


def _result(status: "ReadinessStatus", tried_by: Optional["TriedBy"], obstacles: List[str]) -> "Readiness":
    return {"status": status, "tried_by": tried_by, "obstacles": list(dict.fromkeys(obstacles))}
