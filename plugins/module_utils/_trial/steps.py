# SPDX-License-Identifier: GPL-3.0-or-later
"""The host's side of a run. Each function is one module call; the controller decides their order."""

import contextlib
import time
from typing import TYPE_CHECKING, Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Type

from .._boot.facts import describe_boot
from .._condition import read_condition
from .._errors import MitigationError, Occupied, Refusal
from .._host import Host
from .._secrets import unmask
from . import return_timer, run_time, watchdog
from .contact import keep_in_touch, require_same_boot, require_switches, try_to_keep_in_touch
from .default_line import absent_tokens, change_default, require_planned_line
from .journal import add_to_journal, journalled_runs, remove_journal
from .left import mark_drained, mark_in_service, read_left
from .lock import can_hold, read_lock, release_lock, take_lock
from .methods import switch_for
from .neighbours import neighbour_refusals
from .running import boot_id, in_trial, is_kept, running_line, wait_for_start_up
from .self_reset import keep_rebooting_on_panic
from .state import save_state
from .switch import LOADER, Switch
from .tenants import tenant_refusals
from .units import newly_failed, troubled_units

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import Approval, Armed, Arrival, Lease, Look, Released
    from ...plugin_utils._model.records import DefaultChange, Keeping, Record


class Call(NamedTuple):
    host: Host
    lease: "Lease"
    bootloader: str
    waivers: Sequence[str]
    catalogue: Optional[Dict[str, Any]]

    def switch(self, method: Optional[str] = None) -> Switch:
        return switch_for(self.host, self.bootloader, self.waivers, method)

    @property
    def reaches_boot(self) -> bool:
        return self.lease.get("reach", "boot") == "boot"


def look(call: Call, with_units: bool, known_units: Optional[List[str]] = None) -> "Look":
    """It needs no lock and changes nothing."""
    units: List[str] = []
    if with_units:
        units = sorted(troubled_units(call.host)) if known_units is None else newly_failed(call.host, known_units)
    return {"boot_id": boot_id(call.host), "units": units}


def claim(call: Call, named_run: Optional[str], drained: bool, drained_by: Sequence[str] = ()) -> None:
    take_lock(call.host, call.lease, named_run)
    try_to_keep_in_touch(call.host, call.lease)
    if drained:
        mark_drained(call.host, call.lease, drained_by)


def check_in(
    call: Call, in_boot: str, records: Sequence["Record"] = (), switches: Optional[Dict[str, str]] = None
) -> None:
    """See that the host is still ours and in the boot that we know, and only then keep what depends on that."""
    _contact(call)
    require_same_boot(call.host, in_boot)
    require_switches(call.host, switches)
    add_to_journal(call.host, call.lease["run"], records)


def mark_service(call: Call, drained_by: Optional[Sequence[str]]) -> None:
    """For a host that goes out of service, by those hooks, or back into it, and stays locked."""
    try_to_keep_in_touch(call.host, call.lease)
    if drained_by:
        mark_drained(call.host, call.lease, drained_by)
    else:
        mark_in_service(call.host)


def arm(
    call: Call,
    in_boot: Optional[str],
    line: str,
    kernel: Optional[str],
    exposes: bool,
    default_line: str,
    return_seconds: int,
    description: str,
    method: str = LOADER,
) -> "Armed":
    """Make the next boot, and only that one, a trial of `line`."""
    keep_in_touch(call.host, call.lease)
    require_same_boot(call.host, in_boot)
    _refuse(_tenant_refusals(call, exposes), Occupied)
    switch = call.switch(method)
    require_planned_line(switch.stack, default_line)
    return_timer.install(call.host, return_seconds, switch.disarm_command(), description)
    watchdog.prepare(call.host, line)
    switch.arm(unmask(line, switch.stack.default_line()), kernel)
    return {"reboot": True, "boot_id": boot_id(call.host), "repairs": [], "command": switch.reboot_command}


def head_home(
    call: Call,
    in_boot: Optional[str],
    reboot: bool,
    spare_tenants: bool,
    change: Optional["DefaultChange"],
    keep: Optional["Keeping"] = None,
) -> "Armed":
    """Make sure that the next boot is the default entry, after changing that if asked to."""
    host = call.host
    try_to_keep_in_touch(host, call.lease)
    require_same_boot(host, in_boot)
    # If that fails, the reboot does it.
    with contextlib.suppress(MitigationError):
        run_time.undo(host)
    if reboot and spare_tenants and not in_trial(host):
        _refuse(_tenant_refusals(call, exposes=False), Occupied)
    reboot = reboot or in_trial(host)
    switch = call.switch()
    switch.disarm()
    # Before the reboot, since a trial line that has leaked into the default entry would be live after it.
    repairs = switch.stack.remove_leaks()
    if reboot:
        _refuse(switch.stack.reboot_refusals(call.waivers))
    if change:
        change_default(host, switch.stack, change, call.waivers)
    if keep:
        from .keeping import keep_trial

        try:
            keep_trial(host, switch.stack, keep["line"], keep["panic_settings"])
            reboot = False
        except MitigationError as error:
            repairs.append(f"It reboots after all, since its trial cannot be kept running. {error}")
    return {"reboot": reboot, "boot_id": boot_id(host), "repairs": repairs, "command": None}


def confirm(
    call: Call,
    previous_boot: Optional[str],
    line: Optional[str],
    exposes: bool,
    start_up_seconds: int,
    settle_seconds: int,
    with_boot_files: bool,
    with_units: bool,
    known_units: Optional[List[str]],
) -> Optional["Arrival"]:
    """The boot that the host is in, once start-up is over; None if it is still the previous one."""
    # A host compiles every import again on each call, and these are a third of all that this module can reach.
    from .._kernel.catalogue import Catalogue
    from .._kernel.facts import gather_facts

    host = call.host
    if boot_id(host) == previous_boot:
        return None
    _contact(call)
    # Ubuntu rewrites grubenv during start-up, so that is waited for first.
    problems = wait_for_start_up(host, start_up_seconds)
    switch = call.switch()
    still_armed = switch.is_armed()
    switch.disarm()
    if in_trial(host):
        keep_rebooting_on_panic(host)
        problems += _tenant_refusals(call, exposes)
    if not problems:
        time.sleep(settle_seconds)
    return {
        **look(call, with_units, known_units),
        "kept": is_kept(host),
        "still_armed": still_armed,
        "problems": problems,
        "absent": absent_tokens(line or switch.stack.default_line(), running_line(host)),
        "boot": describe_boot(host, call.bootloader) if with_boot_files else None,
        "facts": gather_facts(host, Catalogue(call.catalogue))[0],
        "condition": read_condition(host),
    }


def enter_period(
    call: Call, in_boot: Optional[str], switches: Dict[str, str], exposes: bool, start_up_seconds: int
) -> "Arrival":
    """Go on within the running boot: with these switches thrown, or with none as the host was found."""
    from .._kernel.catalogue import Catalogue
    from .._kernel.facts import gather_facts

    host, ineffective = call.host, None
    (keep_in_touch if switches else try_to_keep_in_touch)(host, call.lease)
    require_same_boot(host, in_boot)
    # After a failure the host may have restarted.
    _refuse([] if in_boot else wait_for_start_up(host, start_up_seconds))
    if switches:
        _refuse(_tenant_refusals(call, exposes))
        ineffective = run_time.throw(host, switches, call.lease["seconds"])
    elif can_hold(call.lease):
        run_time.undo(host)
    if in_trial(host) and not switches:
        raise MitigationError("The host is in a trial. Run mitigation_restore.yml.")
    return {
        **look(call, with_units=False),
        "still_armed": False,
        "kept": is_kept(host),
        "problems": [ineffective] if ineffective else [],
        "absent": [],
        "boot": None,
        "facts": gather_facts(host, Catalogue(call.catalogue))[0],
        "condition": read_condition(host),
    }


def run_before(call: Call, in_boot: str, command: str, seconds: int) -> None:
    """A profile's own command. Ansible's command module would write it to the host's log."""
    from .._workloads.shell import run_shell

    keep_in_touch(call.host, call.lease)
    require_same_boot(call.host, in_boot)
    try:
        run_shell(command, seconds)
    except MitigationError as error:
        raise MitigationError(f"The profile's 'before' command failed: {error}") from error


def release(call: Call, in_service: bool, closing_records: Sequence["Record"] = ()) -> "Released":
    """Unlock the host, whatever else fails, and read back the state that it is left in."""
    host, problems, repairs = call.host, [], []
    if not can_hold(call.lease):
        return {"repairs": [], "problems": [], "left": []}
    # With no lock, this call is being repeated because its answer was lost, and another run may be starting.
    if read_lock(host):
        try_to_keep_in_touch(host, call.lease)
        try:
            if in_service:
                mark_in_service(host)
            repairs = _clean_up(call)
        except MitigationError as error:
            problems.append(str(error))
        release_lock(host)
    left = read_left(host, call.reaches_boot and call.switch().is_armed())
    if not (problems or left):
        # The controller has these too.
        with contextlib.suppress(MitigationError):
            add_to_journal(host, call.lease["run"], closing_records)
    return {"repairs": repairs, "problems": problems, "left": left}


def _clean_up(call: Call) -> List[str]:
    """Remove all that the run put on the host, except its journal. A host still in a trial keeps its guards."""
    from .._workloads.scratch import sweep_scratch

    switch = call.switch() if call.reaches_boot else None
    if in_trial(call.host):
        if switch:
            switch.disarm()
        return []
    repairs = switch.clean_up() if switch else []
    run_time.clean_up(call.host)
    return_timer.remove(call.host)
    if call.host.is_live:
        sweep_scratch()
    return repairs


def forget(call: Call, runs: List[str]) -> None:
    """Delete the journals of runs whose records the controller has."""
    for run in set(journalled_runs(call.host)).intersection(runs):
        remove_journal(call.host, run)


def keep_approval(call: Call, approval: "Approval") -> None:
    """It needs no lock, since it changes nothing that a run depends on."""
    save_state(call.host, "approval", approval)


STEPS: Dict[str, Callable[..., object]] = {
    step.__name__: step
    for step in (
        look,
        claim,
        check_in,
        mark_service,
        arm,
        head_home,
        confirm,
        enter_period,
        run_before,
        release,
        forget,
        keep_approval,
    )
}


def _contact(call: Call) -> None:
    """A trial depends on its return timer, and the default entry on nothing."""
    contact = keep_in_touch if in_trial(call.host) else try_to_keep_in_touch
    contact(call.host, call.lease)


def _tenant_refusals(call: Call, exposes: bool) -> List[str]:
    exposed = neighbour_refusals(call.host, call.waivers) if exposes else []
    return tenant_refusals(call.host, call.waivers) + exposed


def _refuse(refusals: List[str], kind: Type[Refusal] = Refusal) -> None:
    if refusals:
        raise kind(" ".join(refusals))
