# SPDX-License-Identifier: GPL-3.0-or-later
"""The one place where steps meet Ansible's internals."""

import contextlib
import signal
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import lookup_loader
from ansible.utils.display import Display

from ....module_utils._convert import as_boolean
from ....module_utils._errors import MitigationError
from ....module_utils._secrets import mask
from ..._inputs.values import plain
from ..._report.wording import one_line
from ..context import CutShort, NoAnswer, TaskResult, Unreachable
from ..scratch import Scratch
from . import awx, awx_words
from .command_line import command_line
from .hook_check import HookCheck

_PASSED_ON = ("warnings", "deprecations")
_TIDYING_SECONDS = 60
_NO_ROOT = ("sudo:", "sudo password", "sudoers", "su password", "privilege escalation", "become success")


def scratch() -> Scratch:
    """Ansible makes this folder for each invocation, private to the user, and deletes it afterwards."""
    return Scratch(Path(vars(constants)["DEFAULT_LOCAL_TMP"]) / "specfleet")


def show(text: str) -> None:
    for piece in awx_words.events(text) if awx.is_job({}) else [text]:
        Display().display(piece)


class _TimeIsUp(BaseException):
    """Not an Exception, which Ansible's own code would catch on the way."""


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    """By the alarm, as a task's `timeout` is. So the task itself must have none."""

    def ring(*__: object) -> None:
        raise _TimeIsUp

    before = signal.signal(signal.SIGALRM, ring)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


class Bridge:
    def __init__(self, action: ActionBase, variables: dict[str, Any]) -> None:
        self._action: Any = action
        self.variables = variables
        self.check_mode = bool(self._action._task.check_mode)
        self.task_timeout = int(constants.config.get_config_value("TASK_TIMEOUT", variables=variables))
        # What modules tell Ansible rather than us: their facts, the interpreter that was discovered, warnings.
        self.passed_on: TaskResult = {}

    def template(self, value: Any) -> Any:
        try:
            return self._action._templar.template(value)
        except AnsibleError as error:
            raise MitigationError(str(error)) from error

    def execute(self, module: str, arguments: dict[str, Any], as_login: bool = False) -> TaskResult:
        connection = self._action._connection
        become = connection.become
        if as_login and not self._user_asked_for_become():
            connection.set_become_plugin(None)
        try:
            return self._execute(module, arguments)
        finally:
            connection.set_become_plugin(become)

    def _user_asked_for_become(self) -> bool:
        configured = context.CLIARGS.get("become") or constants.config.get_config_value("DEFAULT_BECOME")
        return bool(as_boolean(self.template(self.variables.get("ansible_become", configured))))

    def _execute(self, module: str, arguments: dict[str, Any]) -> TaskResult:
        try:
            result = self._action._execute_module(module_name=module, module_args=arguments, task_vars=self.variables)
        except AnsibleError as error:
            self._forget_connection()
            if isinstance(error, AnsibleConnectionFailure) and not _lacks_root(str(error)):
                raise Unreachable(_one_line(str(error))) from error
            raise NoAnswer(_explained(str(error))) from error
        if result.get("failed") and "module_stderr" in result:
            self._forget_connection()
            raise NoAnswer(_explained(result["module_stderr"] or result.get("module_stdout") or result["msg"]))
        if result.get("failed") and not result.get("msg"):
            # From ansible-core 2.19, a module's uncaught exception arrives as an object, with no message beside it.
            cause = getattr(result.get("exception"), "event", None)
            result["msg"] = f"{module} crashed, which is a bug: {getattr(cause, 'msg', 'it gave no reason')}"
        self.passed_on |= {key: result[key] for key in (*_PASSED_ON, "ansible_facts") if result.get(key)}
        return dict(plain({key: value for key, value in result.items() if key not in (*_PASSED_ON, "exception")}))

    def _forget_connection(self) -> None:
        """Or Ansible would try to tidy up on a host that is gone, and drop it from the play when that fails."""
        self._action._connection._shell.tmpdir = None
        with contextlib.suppress(AnsibleError, OSError):
            self._action._connection.reset()

    def reboot(self, command: str | None, timeout: int) -> str:
        arguments = {"msg": "Reboot by specfleet.mitigations", "reboot_timeout": timeout}
        try:
            result = self._run_action("reboot", arguments | ({"reboot_command": command} if command else {}))
        except Exception as error:
            return _one_line(str(error))
        return str(result.get("msg") or "")

    def _run_action(self, name: str, arguments: TaskResult) -> TaskResult:
        own, task = self._action, self._action._task.copy()
        task.action, task.args = f"ansible.builtin.{name}", arguments
        action = own._shared_loader_obj.action_loader.get(
            task.action,
            task=task,
            connection=own._connection,
            play_context=own._play_context,
            loader=own._loader,
            templar=own._templar,
            shared_loader_obj=own._shared_loader_obj,
        )
        try:
            return dict(action.run(task_vars=self.variables))
        finally:
            self._tidy_up(action)

    @contextlib.contextmanager
    def as_task(self, seconds: int) -> Iterator[None]:
        try:
            with _time_limit(seconds):
                yield
        except _TimeIsUp:
            self._forget_connection()
            raise CutShort(f"had no answer within {seconds:,} s.", is_silence=True) from None
        except MitigationError:
            raise
        except Exception as error:
            Display().vvv(traceback.format_exc())
            raise CutShort(f"crashed, which is a bug: {mask(repr(error))}", is_silence=False) from error
        finally:
            self._tidy_up(self._action)

    def _tidy_up(self, action: Any) -> None:
        """As at the end of a task. The temporary folder on the host might not outlast a reboot."""
        connection = self._action._connection
        for chore in (action.cleanup, connection.close):
            with contextlib.suppress(Exception, _TimeIsUp), _time_limit(_TIDYING_SECONDS):
                chore()
        connection._shell.tmpdir = None

    def say(self, text: str) -> None:
        show(awx_words.reword(text, self.variables))

    def warn(self, text: str) -> None:
        """Ansible shows a task's own warnings only with its result, and so not with display_ok_hosts off."""
        line = one_line(awx_words.reword(text, self.variables))
        Display().display(f"[WARNING]: {line}", color=vars(constants)["COLOR_WARN"], stderr=True)

    def check_hook(self, path: str) -> bool:
        return HookCheck(self._action).check(path)

    def hosts_matching(self, patterns: list[str]) -> list[str]:
        loader, templar = self._action._loader, self._action._templar
        names = lookup_loader.get("ansible.builtin.inventory_hostnames", loader=loader, templar=templar)
        return list(map(str, names.run(patterns, self.variables)))

    def login(self) -> str | None:
        user = self._action._play_context.remote_user
        return str(user) if user else None

    def command_line(self) -> list[str]:
        return command_line(context.CLIARGS, self.inventory_was_given())

    def inventory_was_given(self) -> bool:
        sources, origin = constants.config.get_config_value_and_origin("DEFAULT_HOST_LIST")
        return origin != "default" or list(context.CLIARGS.get("inventory") or sources) != list(sources)


def _lacks_root(message: str) -> bool:
    return "Traceback" not in message and any(sign in message.lower() for sign in _NO_ROOT)


def _explained(message: str) -> str:
    if _lacks_root(message):
        return (
            f"This needs root, and becoming root failed: {_one_line(message)} "
            "Connect as root or as a user with sudo, adding --ask-become-pass if sudo wants a password."
        )
    return _one_line(message)


def _one_line(message: str) -> str:
    return " ".join(message.split())[-600:]
