# SPDX-License-Identifier: GPL-3.0-or-later
"""Loads a hook with Ansible's own loader at planning, so that its mistakes are not met with a host out of service."""

from collections.abc import Iterator
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.playbook.block import Block
from ansible.playbook.helpers import load_list_of_tasks
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.loader import action_loader, module_loader

from ....module_utils._errors import MitigationError

_ENDINGS = ("end_play", "end_host", "end_batch")
_ROLE_OPTIONS = ("tasks_from", "vars_from", "defaults_from", "handlers_from")


class HookCheck:
    """An include is only read when it runs, so each is loaded here as the import of the same thing."""

    def __init__(self, action: Any) -> None:
        self._task, self._loader, self._templar = action._task, action._loader, action._templar
        self._seen: set[str] = set()
        self._varies = False

    def check(self, path: str) -> bool:
        """Returns whether another host's variables could make the hook include something else."""
        try:
            tasks = self._loader.load_from_file(path, cache="none") or []
            if not isinstance(tasks, list) or any(not isinstance(task, dict) or "hosts" in task for task in tasks):
                raise MitigationError("It is not a list of tasks. Give a task file, not a playbook.")
            if tasks:
                self._load({"ansible.builtin.import_tasks": {"file": path}}, self._task)
        except AnsibleError as error:
            raise MitigationError(" ".join(error.message.split())) from error
        except RecursionError as error:
            raise MitigationError("It is nested too deeply, or imports itself.") from error
        return self._varies

    def _load(self, definition: dict[str, Any], beside: Any) -> None:
        # A file may include itself, to try again.
        key = repr((definition, beside.get_path()))
        if key in self._seen:
            return
        self._seen.add(key)
        _give_roles_a_folder(beside)
        loaded = load_list_of_tasks(
            [definition],
            play=self._task.get_play(),
            block=beside._parent,
            role=beside._role,
            variable_manager=self._task.get_variable_manager(),
            loader=self._loader,
        )
        for task in _tasks(loaded):
            self._require_to_run(task)
            if not isinstance(task, TaskInclude):
                self._require_module(task)
            elif imported := self._as_import(task):
                self._load(imported, task)
            elif context.CLIARGS.get("skip_tags"):
                raise MitigationError(
                    f"--skip-tags could skip a part of what it includes at {task.get_path()}. Leave that option out."
                )

    def _require_to_run(self, task: Any) -> None:
        if task.action in constants._ACTION_META and task.args.get("_raw_params") in _ENDINGS:
            raise MitigationError(
                f"'meta: {task.args['_raw_params']}' ({task.get_path()}) would leave the host out of service. "
                "Use 'fail', or 'when' on the tasks after it."
            )
        chosen = (set(context.CLIARGS.get("tags") or ["all"]), set(context.CLIARGS.get("skip_tags") or ()))
        if chosen != ({"all"}, set()) and self._runs(task, {"all"}, set()) and not self._runs(task, *chosen):
            raise MitigationError(
                f"--tags or --skip-tags would skip its task at {task.get_path()}. Leave that option out."
            )

    def _runs(self, task: Any, tags: set[str], skipped: set[str]) -> bool:
        return bool(task.evaluate_tags(tags, skipped, self._templar.available_variables))

    def _as_import(self, include: Any) -> dict[str, Any] | None:
        """None where only the run can tell what is included."""
        if isinstance(include, IncludeRole):
            keyword = "ansible.builtin.import_role"
            given = {"name": include._role_name} | {key: include.args.get(key) for key in _ROLE_OPTIONS}
        else:
            keyword, given = "ansible.builtin.import_tasks", {"file": include.args["_raw_params"]}
        arguments = {key: value for key, value in given.items() if value}
        self._varies |= "{{" in str(arguments)
        if "{{" in str(arguments) and (include.when or include.vars):
            return None
        try:
            return {keyword: self._templar.template(arguments), "vars": include.vars}
        except AnsibleError:
            return None

    def _require_module(self, task: Any) -> None:
        """The loader lets any name pass after `action:` or `local_action:`."""
        loaders: tuple[Any, ...] = (module_loader, action_loader)
        if "{{" not in task.action and not any(one.has_plugin(task.action, task.collections) for one in loaders):
            raise MitigationError(f"There is no module '{task.action}' ({task.get_path()}).")


def _give_roles_a_folder(task: Any) -> None:
    """ansible-core 2.16 takes a role above an import for a file, and crashes. The edit ends with this process."""
    while task is not None:
        if isinstance(task, IncludeRole):
            task.args.setdefault("_raw_params", f"{task._role_path or '.'}/")
        task = task._parent


def _tasks(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, Block):
            block: Any = item
            yield from _tasks([*block.block, *block.rescue, *block.always])
        else:
            yield item
