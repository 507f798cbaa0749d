# SPDX-License-Identifier: GPL-3.0-or-later
"""Recording what fails while a host is out of service.

Ansible can cut a step or a hook short in many ways, and tells the next task of few of them. So each is noted when it
begins, and has failed unless it is seen to end. The callback supplies the cause.
"""

import functools
from collections.abc import Callable
from typing import Any

from ....module_utils._errors import MitigationError
from ..._model.records import Hook, Status
from ..context import HostContext, HostError, TaskResult, failure_status

_Step = Callable[..., TaskResult | None]


def recorded(step: _Step) -> _Step:
    """For a step whose failure is part of the host's history, as is that of the step or hook before it.

    The failure gets one line, and the task passes. Ansible hears of it at the end, once the report is written.
    """

    @functools.wraps(step)
    def recording(host: HostContext, **arguments: Any) -> TaskResult | None:
        record_unfinished(host)
        _begin(host, None)
        try:
            result = step(host, **arguments)
        except MitigationError as error:
            record_error(host, error)
            result = None
        if result and "hook" in result:
            host.scratch.any_failed_task.drop()
            _begin(host, result["hook"]["name"])
            host.scratch.hook_is_due.put(True)
        else:
            host.scratch.under_way.drop(host.name)
        return result

    return recording


def while_held(step: _Step) -> _Step:
    """The same, for a step that every host of a batch comes to, but that is only for those which the run holds."""

    @functools.wraps(step)
    def if_held(host: HostContext, **arguments: Any) -> TaskResult | None:
        return recorded(step)(host, **arguments) if host.scratch.held.has(host.name) else None

    return if_held


def _begin(host: HostContext, hook: Hook | None) -> None:
    host.scratch.failed_task.drop(host.name)
    host.scratch.lost_connection.drop(host.name)
    host.scratch.under_way.put(hook, host.name)


def record_error(host: HostContext, error: MitigationError) -> None:
    kind = error.kind if isinstance(error, HostError) else type(error).__name__
    _record(host, str(error), failure_status(error), kind, None)


def record_unfinished(host: HostContext) -> None:
    scratch = host.scratch
    if not scratch.under_way.has(host.name):
        return
    hook = scratch.under_way.get(host.name)
    what = f"The {hook} hook" if hook else "A step"
    own = scratch.lost_connection.find(host.name) or scratch.failed_task.find(host.name)
    if own:
        reason = own["text"]
    elif other := scratch.any_failed_task.find():
        reason = f"{what} was stopped here because of a failure on {other['host']}. {other['text']}"
    else:
        reason = f"{what} did not run to its end. Ansible's output says why."
    _record(host, reason, "unreachable" if own and own["silent"] else "failed", None, hook)
    scratch.under_way.drop(host.name)


def _record(host: HostContext, reason: str, status: Status, kind: str | None, hook: Hook | None) -> None:
    # Reasons are told one after another, and a tool's own words seldom end in a full stop.
    sentence = f"{reason.rstrip('. ')}."
    host.say(sentence)
    host.history.add({"kind": "failure", "reason": sentence, "status": status, "error_kind": kind, "hook": hook})
