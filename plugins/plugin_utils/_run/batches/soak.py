# SPDX-License-Identifier: GPL-3.0-or-later
"""The canaries serve on their new kernel command line for a while. One that fails then goes back to its old one."""

import math
import time

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.records import ArrivedRecord
from ..context import HostContext, TaskResult
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from ..remote import Remote, step_timeout
from . import hooks
from .failures import recorded, while_held
from .sequence import require_working_units

_TICK_SECONDS = 60
_ANSWER_SECONDS = 30


def soak(first: HostContext) -> TaskResult:
    """Once, after the canaries. It speaks every minute because AWX on Kubernetes ends jobs that fall silent."""
    end = time.monotonic() + first.settings["soak_seconds"]
    while (left := end - time.monotonic()) > 0 and not first.run.stop_reason():
        first.ansible.say(f"Letting the canaries soak: {math.ceil(left)} s to go.")
        time.sleep(min(left, _TICK_SECONDS))
    first.scratch.soaked.put(left <= 0)
    return {"timeout": step_timeout(first.batch())}


@recorded
def check_canary(host: HostContext) -> TaskResult | None:
    """Also after a soak that was cut short, so that no canary keeps a change that is seen to be bad."""
    host.scratch.held.put(host.name, host.name)
    sequence, remote = sequence_of(host), Remote(host, patience=_ANSWER_SECONDS)
    look = remote.call(steps.look, with_units=sequence.judges_units(), known_units=sequence.known_units())
    if look["boot_id"] != host.history.latest(ArrivedRecord)["boot_id"]:
        raise MitigationError("The host restarted during the soak.")
    require_working_units(look)
    return hooks.hand_out(host, "health", {"purpose": "soak", "description": "serving as a canary"})


@while_held
def judge_canary(host: HostContext) -> None:
    host.scratch.held.drop(host.name)
    if not host.history.failures:
        return
    host.run.stop(f"The change failed on {host.name}, during the soak.")
    # This stands unless the host gets back to its old line.
    reason = f"{host.history.failures[-1]['reason']} It keeps the change; mitigation_rollback.yml takes that back."
    host.history.close("failed", reason, True)
    host.scratch.follow_up.put("revert", host.name)
    host.scratch.to_revert.put(host.name, host.name)


def pass_canaries(first: HostContext) -> None:
    """Once for all canaries. Without their whole soak they have shown too little for others to rely on."""
    has_soaked = first.scratch.soaked.find() or not first.settings["soak_seconds"]
    # Those that are tried again at the end need a soak of their own.
    first.scratch.soaked.drop()
    for host in first.batch():
        first.scratch.to_soak.drop(host.name)
    if has_soaked:
        rebooting_behaviour_of(first).pass_canaries(first.batch())
