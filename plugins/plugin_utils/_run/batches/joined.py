# SPDX-License-Identifier: GPL-3.0-or-later
"""Several steps in one task, wherever no hook comes between them. Every task costs a process, and lines of output.

Each step still has what a task of its own would give it: a time limit, and the next step runs however it ends.
"""

import contextlib
from collections.abc import Callable

from ....module_utils._errors import MitigationError
from ..bridge import awx
from ..context import CutShort, HostContext, TaskResult
from . import admission, reboots, release


def turn(host: HostContext, turns_left: int | str, timeout: int | str) -> TaskResult:
    """Prepare the host's next boot, reboot, and verify. The result may have `jobs` and a `hook`."""
    armed = _take(host, int(timeout), reboots.arm, turns_left=turns_left)
    if not (proceed := armed.get("proceed")):
        return armed
    # Its verdict is not trusted either way: the next step reads the boot id itself.
    error = host.ansible.reboot(proceed.get("command"), proceed["reboot_timeout"]) if proceed["reboot"] else ""
    return {"changed": armed["changed"]} | _take(host, proceed["confirm_timeout"], reboots.confirm, reboot_error=error)


def work(host: HostContext, turns: list[int], timeout: int | str) -> TaskResult:
    """From lock to unlock, for a host that has no hooks and runs its own workloads, and so waits for no other."""
    claimed = _take(host, int(timeout), admission.claim)
    for __ in turns:
        for job in turn(host, 0, timeout).get("jobs", ()):
            if awx.is_job(host.ansible.variables):
                # AWX on Kubernetes ends jobs that fall silent.
                host.say(f"running {job['label']}")
            _take(host, job["timeout"], reboots.measure, job=job)
    _take(host, int(timeout), release.check_home)
    return claimed | _take(host, int(timeout), release.release)


def _take(host: HostContext, seconds: int, step: Callable[..., TaskResult | None], **arguments: object) -> TaskResult:
    """The time limit is there because SSH can wait for hours on a host that has lost power."""
    try:
        with host.ansible.as_task(seconds):
            return step(HostContext(host.ansible, host.scratch, host.name), **arguments) or {}
    except CutShort as error:
        # As the callback does for a task, so that the next step records it.
        text = f"The step '{step.__name__}' {error}"
        with contextlib.suppress(MitigationError):
            host.scratch.failed_task.put({"host": host.name, "text": text, "silent": error.is_silence}, host.name)
        if not host.scratch.under_way.has(host.name):
            host.say(text)
    except MitigationError as error:
        host.say(str(error))
    return {}
