# SPDX-License-Identifier: GPL-3.0-or-later
"""Taking hosts out of service, a batch at a time. A failed host lets the run go on; a lost one stops it."""

import contextlib
import math

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.records import ClaimedRecord, Left
from ..._model.rollout import Wave
from .. import reserve
from ..context import HostContext, HostError, TaskResult, failure_status
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from ..remote import Remote, step_timeout
from ..rollout import progress
from ..rollout.waves import HOMEWARD_WAVES
from . import hooks, progress_lines
from .failures import recorded
from .release import close_unclaimed

_FIRST_CONTACT_SECONDS = 30


def admit(first: HostContext, wave: Wave) -> TaskResult:
    """Once for each batch: which of its hosts may start, how many turns do they need, and do they go in step?"""
    _stop_if_due(first)
    if (reason := first.run.stop_reason()) and wave not in HOMEWARD_WAVES:
        first.ansible.say(f"No further host is taken out of service. {reason}")
        return {"way": "stop"}
    if not (batch := progress.choose(first, wave)):
        return {"way": "stop" if batch is None else "pass"}
    rounds = math.ceil(len(batch) / int(first.ansible.variables["ansible_forks"])) if len(batch) > 1 else 0
    first.scratch.waiting_seconds.put(rounds * max(map(_longest_turn, batch)))
    first.scratch.hook_is_due.drop()
    progress_lines.look_ahead(batch)
    return {
        "way": "in_step" if rounds > 1 or any(map(_needs_ansible, batch)) else "apart",
        "turns": list(range(1, max(map(_turns, batch)) + 1)),
        "hook_is_due": str(first.scratch.hook_is_due.path()),
        "timeout": step_timeout(batch),
    }


def _needs_ansible(host: HostContext) -> bool:
    """Only a task can run a hook, or a workload on another host."""
    return bool(hooks.all_parts(host.settings)) or sequence_of(host).has_jobs_elsewhere()


def _stop_if_due(first: HostContext) -> None:
    for name in first.scratch.held.all():
        first.run.stop(f"{name} was lost while it was out of service.")
    stop_if_disk_is_full(first)


def stop_if_disk_is_full(first: HostContext) -> None:
    run = first.run
    for folder in (run.folder, first.scratch.folder):
        if not reserve.is_kept(folder):
            reason = f"A write to {folder} failed on the controller. Make room there, and run this again."
            run.stop(reason)
            first.scratch.objections.put([reason])


def _turns(host: HostContext) -> int:
    """One more than planned, for the way back from a failure in the last boot. A reset, and going back after it."""
    return sequence_of(host).turns() + (3 if host.settings["reset_tasks"] else 1)


def _longest_turn(host: HostContext) -> int:
    return host.settings["reboot_timeout"] + host.settings["settle_seconds"] + sequence_of(host).longest_jobs_seconds()


@recorded
def claim(host: HostContext) -> TaskResult | None:
    """Lock the host, and mark it as drained before the drain hook runs."""
    if host.name not in host.scratch.admitted.get():
        return None
    history, sequence, timeout = host.history, sequence_of(host), host.settings["reboot_timeout"]
    if (history.closed and not host.follow_up) or not sequence.is_worth_starting():
        return None
    try:
        # A host that does not answer this is known to be untouched.
        look = Remote(host, patience=_FIRST_CONTACT_SECONDS).call(steps.look, with_units=sequence.judges_units())
    except MitigationError as error:
        close_unclaimed(host, failure_status(error), str(error))
        return None
    # What release 1.0.0 drained has no mark, so any unfinished host gets the undrain hook.
    may_be_out = sequence.interrupts_service() or rebooting_behaviour_of(host).is_unfinished(host)
    drained, found = bool(hooks.undrainers(host.settings)) and may_be_out, history.left
    added: list[Left] = ["locked", "drained"] if drained else ["locked"] if host.reach != "nothing" else []
    record: ClaimedRecord = {
        "kind": "claimed",
        "follow_up": host.follow_up,
        "domains": host.domain_names,
        "found": found,
        "left": sorted({*found, *added}),
        "boot_id": look["boot_id"],
        "known_units": look["units"],
    }
    record = history.stamped(record)
    history.add({"kind": "state", "left": record["left"]})
    try:
        remote = Remote(host, timeout, patience=timeout, records=[*history.records, record])
        drained_by = hooks.undrainers(host.settings) if sequence.interrupts_service() else []
        remote.call(steps.claim, named_run=host.settings["resume"], drained=drained, drained_by=drained_by)
    except MitigationError as error:
        _undo_claim(host, error, found)
        return None
    history.keep([record])
    host.scratch.held.put(host.name, host.name)
    return {"changed": host.reach != "nothing"} | (
        hooks.hand_out(host, "drain") if sequence.interrupts_service() else {}
    )


def _undo_claim(host: HostContext, error: MitigationError, found: list[Left]) -> None:
    if isinstance(error, HostError) and error.kind == "Refusal":
        # Whatever state the host is in, it is the other run's.
        host.history.add({"kind": "state", "left": []})
        close_unclaimed(host, rebooting_behaviour_of(host).refused_status, str(error))
        progress.note_outage(host)
        return
    with contextlib.suppress(MitigationError):
        released = Remote(host).call(steps.release, in_service="drained" not in found)
        host.history.add({"kind": "state", "left": released["left"]})
    close_unclaimed(host, failure_status(error), str(error))
