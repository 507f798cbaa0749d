# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that planning needs to know about the runs on a host. It changes nothing."""

import os
from typing import TYPE_CHECKING, Dict, Sequence

from .._boot import leaks, unfinished
from .._boot.detect import detect
from .._boot.files import drafts
from .._errors import MitigationError
from .._host import Host
from .._secrets import mask_all
from .._workloads import speculation
from . import return_timer, run_time
from .journal import journalled_runs, read_journal
from .left import drained_by, read_left
from .lock import read_lock
from .methods import kexec_way
from .neighbours import neighbour_refusals
from .running import boot_id, has_systemd, in_trial, is_kept, is_switched
from .self_reset import read_panic_settings, self_reset_tokens, why_watchdog_stays
from .state import read_approval, read_memory
from .switch import OneShotEntry
from .tenants import tenant_refusals

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import BootState, RunState


def survey_runs(
    host: Host, run: str, bootloader: str, waivers: Sequence[str], guest: bool, needs_root: bool = True
) -> "RunState":
    is_root = not host.is_live or os.geteuid() == 0
    if needs_root and not is_root:
        raise MitigationError(
            "Changing how a host boots needs root. Connect as root, or as a user with sudo, and leave become on."
        )
    boot = _boot_state(host, bootloader, waivers)
    self_reset = self_reset_tokens(host, guest)
    guard = [] if _needs_only_its_guard(host, bootloader) else [leaks.STATE]
    state: RunState = {
        **boot,
        "kexec": kexec_way(host, bootloader, waivers),
        "boot_id": boot_id(host),
        "node": os.uname().nodename,
        "is_root": is_root,
        "is_switched": is_switched(host),
        "switch_refusals": _switch_refusals(host),
        "timer_refusals": return_timer.refusals(host, waivers),
        "systemd": has_systemd(host),
        "self_reset": self_reset,
        "watchdog_stays": why_watchdog_stays(host, self_reset),
        "panic_settings": read_panic_settings(host),
        "in_trial": in_trial(host),
        "left": read_left(host, boot["armed"]),
        "drained_by": drained_by(host),
        "lock": read_lock(host),
        "stray_files": return_timer.is_installed(host)
        or any(map(host.exists, [*guard, unfinished.NOTE, *drafts(host)])),
        "tenants": tenant_refusals(host, waivers),
        "neighbours": neighbour_refusals(host, waivers),
        "memory": read_memory(host),
        "approval": read_approval(host),
        "journals": {},
    }
    masked: RunState = mask_all(state)
    # Records go back as they came.
    masked["journals"] = {one: read_journal(host, one) if run in (one, "*") else [] for one in journalled_runs(host)}
    return masked


def _needs_only_its_guard(host: Host, bootloader: str) -> bool:
    """A kept trial has the leak guard for as long as it runs. That leaves nothing to clean up, unless it has failed."""
    try:
        return is_kept(host) and not any(leaks.marker_of(one.line) for one in detect(host, bootloader).entries())
    except MitigationError:
        return False


def _switch_refusals(host: Host) -> Dict[str, str]:
    reasons = {name: run_time.refusal(host, name) for name in run_time.SWITCHES}
    reasons.update((name, speculation.refusal(host, name)) for name in speculation.PROTECTIONS)
    return {name: reason for name, reason in reasons.items() if reason}


def _boot_state(host: Host, bootloader: str, waivers: Sequence[str]) -> "BootState":
    try:
        stack = detect(host, bootloader)
        switch, line = OneShotEntry(stack, waivers), stack.known_default_line()
        return {
            "armed": switch.is_armed() or leaks.has_loaded_trial(host),
            "half_written": line is not None and not stack.holds(line),
            "trial_refusals": switch.refusals() + return_timer.refusals(host, waivers),
            "change_refusals": stack.change_refusals(waivers),
            "reboot_refusals": stack.reboot_refusals(waivers),
        }
    except MitigationError as error:
        return {
            "armed": leaks.has_loaded_trial(host),
            "half_written": False,
            "trial_refusals": [str(error)],
            "change_refusals": [str(error)],
            "reboot_refusals": [],
        }
