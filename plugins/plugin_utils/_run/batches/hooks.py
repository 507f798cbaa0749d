# SPDX-License-Identifier: GPL-3.0-or-later
"""Handing the ready hooks' and the user's task files to hook.yml, and hearing back."""

import time
from typing import NamedTuple, get_args

from ....module_utils._errors import MitigationError
from ....module_utils._trial.left import OWN_HOOK
from ..._inputs.ready_hooks import options_for
from ..._model.records import ArrivedRecord, AskedBoot, Hook
from ..._model.settings import ReadyHook, Settings
from ..context import HostContext, TaskResult
from ..remote import Remote


class Part(NamedTuple):
    """One task file of a hook."""

    file: str
    variable: str
    ready: ReadyHook | None = None


def parts(settings: Settings, hook: Hook) -> list[Part]:
    """The user's file is innermost: it may stop a service once traffic has left, and start it before that returns."""
    found = [Part(one["files"][hook], "mitigation_hooks", one) for one in settings["hooks"] if hook in one["files"]]
    own = {
        "drain": settings["drain_tasks"],
        "health": settings["health_tasks"],
        "undrain": settings["undrain_tasks"],
        "reset": settings["reset_tasks"],
    }
    if file := own.get(hook):
        found.append(Part(file, f"mitigation_{hook}_tasks"))
    return found[::-1] if hook == "undrain" else found


def all_parts(settings: Settings) -> list[Part]:
    return [part for hook in get_args(Hook) for part in parts(settings, hook)]


def undrainers(settings: Settings) -> list[str]:
    """What the drained mark names, so that only a run with the same hooks can clear it."""
    return [ready["name"] for ready in settings["hooks"]] + ([OWN_HOOK] if settings["undrain_tasks"] else [])


def require_undrainers(host: HostContext) -> None:
    given = undrainers(host.settings)
    missing = [name for name in host.survey["runs"]["drained_by"] if name not in given]
    if missing or not given:
        needs = (
            "mitigation_undrain_tasks" if name == OWN_HOOK else f"{name} in mitigation_hooks"
            for name in missing or [OWN_HOOK]
        )
        raise MitigationError(
            f"An earlier run drained this host, and it needs {' and '.join(needs)} to return to service."
        )


def missing_for_service(settings: Settings) -> list[str]:
    """What a host needs before it may serve in a trial. A silence neither moves traffic nor judges health."""
    real: Settings = settings | {"hooks": [ready for ready in settings["hooks"] if ready["name"] != "alertmanager"]}
    needed: tuple[Hook, ...] = ("drain", "health", "undrain")
    return [f"mitigation_{hook}_tasks" for hook in needed if not parts(real, hook)]


def may_move_tenants(settings: Settings) -> bool:
    return bool(settings["drain_tasks"]) or any(ready["name"] == "kubernetes" for ready in settings["hooks"])


def hand_out(host: HostContext, hook: Hook, boot: AskedBoot | None = None, jobs_seconds: int = 0) -> TaskResult:
    """The part of a step's result that makes hook.yml run this hook, if it has any task file."""
    if not (found := parts(host.settings, hook)):
        return {}
    about = None
    if boot:
        about = {"purpose": boot["purpose"], "number": boot.get("number"), "profile": boot.get("profile")}
        about["id"] = host.history.latest(ArrivedRecord)["boot_id"]
    shared = {"owner": f"run {host.run.id} ({host.run.owner})", "until": _next_hook_by(host, jobs_seconds)}
    return {
        "hook": {
            "name": hook,
            "parts": [
                {"file": file, **shared, **(options_for(ready, host.name) if ready else {})}
                for file, __, ready in found
            ],
            "numbers": list(range(len(found))),
            "boot": about,
            "lost": str(host.scratch.lost_connection.path(host.name)),
            "timeout": host.ansible.task_timeout or (limit_seconds(host) if host.run.design == "crossover" else 0),
        }
    }


def limit_seconds(host: HostContext) -> int:
    """For a hook's task while other hosts depend on their next check-in."""
    return _ready_waits(host.settings) + host.settings["return_seconds"]


def _ready_waits(settings: Settings) -> int:
    return sum(int(str(ready["options"].get("seconds", 0))) for ready in settings["hooks"])


def _next_hook_by(host: HostContext, jobs_seconds: int) -> str:
    """The time by which a live run will have come to this host's next hook."""
    settings = host.settings
    seconds = Remote(host, _ready_waits(settings) + settings["reboot_timeout"] + jobs_seconds).silence_seconds()
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))


def pass_hook(host: HostContext) -> None:
    """Reached only if no task of the hook failed. One that lost its connection is not a failure to Ansible."""
    host.scratch.hook_is_due.drop()
    hook = host.scratch.under_way.find(host.name)
    if hook and not host.scratch.lost_connection.has(host.name):
        if hook != "check":
            host.history.add({"kind": "passed", "hook": hook})
        host.scratch.under_way.drop(host.name)


def begin_check(host: HostContext) -> TaskResult:
    """At planning, for a host with work ahead. One that was left part-way must get home whatever its hooks can do."""
    if not host.settings["hooks"] or host.history.closed or host.history.left:
        return {}
    if result := hand_out(host, "check"):
        host.scratch.under_way.put("check", host.name)
    return result


def failed_check(host: HostContext) -> MitigationError | None:
    scratch = host.scratch
    if not scratch.under_way.has(host.name):
        return None
    scratch.under_way.drop(host.name)
    trouble = scratch.lost_connection.find(host.name) or scratch.failed_task.find(host.name)
    why = trouble["text"] if trouble else "Ansible's output says why."
    return MitigationError(f"Its hooks would not work, so the host was left alone. {why}")
