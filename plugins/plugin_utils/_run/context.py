# SPDX-License-Identifier: GPL-3.0-or-later
"""What a step of a playbook has to work with. Each step runs in a process of its own, so all state is in files."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from ...module_utils._errors import MitigationError
from ...module_utils._kernel.catalogue import Catalogue
from .._model.calls import Reach, Survey
from .._model.records import FollowUp, Status
from .._model.settings import Settings
from .._policy.situation import HostPolicy
from .._report.wording import one_line
from .history import History
from .run import Run
from .scratch import Scratch

# What Ansible passes between tasks and modules, whose keys are those that the task files name.
TaskResult = dict[str, Any]

_RETRY_SECONDS = 3


class NoAnswer(MitigationError):
    """The module did not run, or was cut short."""


class Unreachable(NoAnswer):
    pass


class NeverCameBack(Unreachable):
    """The host has had all its time to come back from a reboot."""


class HostError(MitigationError):
    """The module ran and said no. `kind` is the name of the error's class on the host."""

    def __init__(self, result: TaskResult) -> None:
        super().__init__(result["msg"])
        self.kind = result.get("error_kind")
        self.result = result


class CutShort(Exception):
    """A step has crashed, or has run out of time, which shows that its host has stopped answering."""

    def __init__(self, how: str, is_silence: bool) -> None:
        super().__init__(how)
        self.is_silence = is_silence


def failure_status(error: MitigationError) -> Status:
    return "unreachable" if isinstance(error, Unreachable) else "failed"


class Ansible(Protocol):
    """The little that steps need from Ansible."""

    variables: dict[str, Any]
    check_mode: bool
    # What the user's configuration allows a task, in seconds. Our own plays lift that.
    task_timeout: int

    def template(self, value: Any) -> Any: ...

    def execute(self, module: str, arguments: dict[str, Any], as_login: bool = False) -> TaskResult:
        """Run a module on the task's host, or raise NoAnswer. `as_login` leaves out our own plays' become."""

    def reboot(self, command: str | None, timeout: int) -> str:
        """Run ansible.builtin.reboot on the task's host. Returns what went wrong, if it says so, and never raises."""

    def as_task(self, seconds: int) -> AbstractContextManager[None]:
        """For one of several steps in a task. It leaves the connection as a new task finds it, or raises CutShort."""

    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def inventory_was_given(self) -> bool: ...

    def command_line(self) -> list[str]:
        """The words that started the run, with no secret among them."""

    def check_hook(self, path: str) -> bool:
        """Raise if Ansible could not run all of this task file. Returns whether that depends on the host."""

    def hosts_matching(self, patterns: list[str]) -> list[str]:
        """In the whole inventory, whatever --limit says."""

    def login(self) -> str | None:
        """The user that the connection logs in as, where it is set."""


@dataclass
class HostContext:
    ansible: Ansible
    scratch: Scratch
    name: str

    def batch(self) -> list["HostContext"]:
        """For steps that run once for all. The other hosts' contexts must not call modules."""
        return [
            HostContext(self.ansible, self.scratch, str(name)) for name in self.ansible.variables["ansible_play_batch"]
        ]

    def everyone(self) -> list["HostContext"]:
        return [HostContext(self.ansible, self.scratch, name) for name in self.scratch.hosts.get()]

    @cached_property
    def run(self) -> Run:
        return Run(**self.scratch.run.get())

    @cached_property
    def settings(self) -> Settings:
        return self.scratch.shared_settings(self.scratch.inputs.get(self.name)["key"])

    @cached_property
    def groups(self) -> list[str]:
        return self.scratch.inputs.get(self.name)["groups"]

    @cached_property
    def failure_domains(self) -> list[tuple[str, str]]:
        return self.scratch.inputs.get(self.name)["failure_domains"]

    @property
    def domain_names(self) -> list[str]:
        return sorted({domain for domain, __ in self.failure_domains})

    @cached_property
    def history(self) -> History:
        return History(self.run, self.name)

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.settings["catalogue"])

    @cached_property
    def survey(self) -> Survey:
        """The host as planning found it."""
        return self.scratch.survey.get(self.name)

    @property
    def follow_up(self) -> FollowUp | None:
        return self.scratch.follow_up.find(self.name)

    @property
    def is_canary(self) -> bool:
        """Known once the plan is made. A host that stands in for a canary becomes one as its batch starts."""
        return self.scratch.canary.has(self.name)

    @property
    def policy(self) -> HostPolicy | None:
        policy = self.settings["policy"]
        return HostPolicy(policy, self.name, self.groups, self.catalogue, self.run.today) if policy else None

    @property
    def consent(self) -> bool:
        return self.settings["reboot_ok"] and not self.ansible.check_mode

    @property
    def is_undisturbed(self) -> bool:
        """Whether the run only puts load on the host, and changes nothing of it."""
        return self.settings["method"] in ("as_found", "process_switch")

    @property
    def may_measure(self) -> bool:
        if not self.is_undisturbed:
            return self.consent
        is_agreed = self.settings["load_ok"] or self.scratch.loads_only_controller.has(self.name)
        return is_agreed and not self.ansible.check_mode

    @property
    def reach(self) -> Reach:
        if self.settings["method"] == "host_switch" or self.scratch.may_lock.has(self.name):
            return "state"
        return "nothing" if self.is_undisturbed else "boot"

    def say(self, text: str) -> None:
        self.ansible.say(one_line(f"{self.name}: {text}"))

    def object_to_job(self, *reasons: str) -> None:
        self.scratch.objections.put([*(self.scratch.objections.find() or ()), *reasons])

    def call(self, module: str, patience: float = 0, as_login: bool = False, **arguments: Any) -> TaskResult:
        """Run one of our modules, trying again for `patience` seconds while the host does not answer."""
        given = {name: value for name, value in arguments.items() if value is not None}
        deadline = time.monotonic() + patience
        while True:
            try:
                result = self.ansible.execute(f"specfleet.mitigations.{module}", given, as_login)
            except NoAnswer:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_RETRY_SECONDS)
                continue
            if result.get("failed"):
                raise HostError(result)
            return result

    def boot_options(self) -> dict[str, Any]:
        login = self.ansible.login()
        waive = [*self.settings["waive"], f"session:{login}"] if login else self.settings["waive"]
        return {"bootloader": self.settings["bootloader"], "waive": waive, "catalogue": self.settings["catalogue"]}
