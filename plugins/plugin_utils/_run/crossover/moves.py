# SPDX-License-Identifier: GPL-3.0-or-later
"""Each host's own steps in a turn of a crossover: to move, to check in, or to leave."""

import contextlib
import time

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.records import ArrivedRecord, ClaimedRecord, Left, StateRecord, of_kind
from ..batches import hooks
from ..batches.boot_history import boots_in
from ..batches.failures import while_held
from ..batches.release import release
from ..context import HostContext, TaskResult
from ..remote import Remote
from .sequence import CrossoverSequence
from .timing import TICK_SECONDS

# For an answer, from a host that nothing should have happened to.
_PATIENCE_SECONDS = 30


def take_part(host: HostContext) -> TaskResult | None:
    if host.name in host.scratch.course.get()["leaving"]:
        return release(host)
    return _begin_move(host) if CrossoverSequence(host).target else _check_in(host)


def check_in(host: HostContext) -> None:
    """Between the boots of a move. A call is load on a host that serves, so there is one only once a tick."""
    if time.monotonic() - (host.scratch.checked_in.find(host.name) or 0) >= TICK_SECONDS:
        _check_in(host)


@while_held
def _check_in(host: HostContext) -> None:
    """Keeps the lock and the return timer of a host that is not moving, and shows that it is still in its boot."""
    sequence = CrossoverSequence(host)
    if sequence.target:
        return
    host.scratch.checked_in.put(time.monotonic(), host.name)
    if not host.history.failures:
        Remote(host, patience=_PATIENCE_SECONDS).call(steps.check_in, in_boot=sequence.boot_id())
        return
    # Its timer must still wait for its turn, and one failure is enough to tell.
    with contextlib.suppress(MitigationError):
        Remote(host).call(steps.check_in, in_boot=sequence.boot_id())


@while_held
def _begin_move(host: HostContext) -> TaskResult:
    """The mark comes before the drain, so that no host is ever out of service without one."""
    _note_state(host, is_drained=True)
    remote = Remote(host, patience=host.settings["reboot_timeout"] if host.history.failures else _PATIENCE_SECONDS)
    remote.call(steps.mark_service, drained_by=hooks.undrainers(host.settings))
    return {"changed": True} | hooks.hand_out(host, "drain")


@while_held
def check_fitness(host: HostContext) -> TaskResult | None:
    """Return to service only a host that is in the boot which the run has verified."""
    sequence = CrossoverSequence(host)
    if not (sequence.target and _is_fit(sequence)):
        return None
    hooks.require_undrainers(host)
    Remote(host, patience=_PATIENCE_SECONDS).call(steps.check_in, in_boot=sequence.boot_id())
    return hooks.hand_out(host, "undrain")


def _is_fit(sequence: CrossoverSequence) -> bool:
    host = sequence.host
    if sequence.lost_lock():
        return False
    if not boots_in(sequence.of_move):
        return _was_serving(host)
    if sequence.is_home():
        return not sequence.failed_since_arriving()
    # Only here does a trial meet traffic.
    purposes = [record["purpose"] for record in of_kind(sequence.of_move, ArrivedRecord)]
    return purposes[-1:] == ["measured"] and not (host.history.failures or host.run.stop_reason())


def _was_serving(host: HostContext) -> bool:
    """Before this move, whose drain may have been refused. The claim knows what an earlier attempt had left."""
    since_claim = host.history.since(ClaimedRecord)
    states = [record["left"] for record in of_kind(since_claim, StateRecord)]
    return "drained" not in [host.history.latest(ClaimedRecord)["found"], *states][-2]


@while_held
def end_move(host: HostContext) -> TaskResult | None:
    sequence = CrossoverSequence(host)
    if not (sequence.target and sequence.has_passed("undrain")):
        return None
    Remote(host, patience=_PATIENCE_SECONDS).call(steps.mark_service, drained_by=None)
    served = [boot.asked for boot in boots_in(sequence.of_move)][-1:]
    _note_state(host, is_drained=False)
    if served and served[0]["purpose"] == "measured":
        host.say(f"serving on {served[0]['profile']}")
    return {"changed": True}


def _note_state(host: HostContext, is_drained: bool) -> None:
    left: list[Left] = [state for state in host.history.left if state != "drained"]
    host.history.add({"kind": "state", "left": [*left, "drained"] if is_drained else left})
