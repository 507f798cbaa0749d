# SPDX-License-Identifier: GPL-3.0-or-later
"""Calling the host's side of a run, and how long the host then waits before its lock and return timer run out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from ...module_utils._trial.steps import Call
from .._model.calls import Lease
from .._model.records import ArmedRecord, Record
from .context import HostContext

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")

_SLOWEST_CALL_SECONDS = 900


@dataclass
class Remote:
    host: HostContext
    # The most that the host's own next step may take.
    own_seconds: float = 0
    # How long to try again while the host does not answer.
    patience: float = 0
    # For the host's journal. By default those since the last arming, which brought all before it.
    records: list[Record] | None = None

    def call(
        self,
        step: Callable[Concatenate[Call, _Arguments], _Answer],
        *unnamed: _Arguments.args,
        **arguments: _Arguments.kwargs,
    ) -> _Answer:
        """Run a function of `_trial/steps.py` on the host. Give its arguments by name."""
        if unnamed:
            raise TypeError(f"The arguments of {step.__name__} reach the host only by name.")
        options = {"step": step.__name__, "arguments": arguments, "lease": self.lease()} | self.host.boot_options()
        answer: _Answer = self.host.call("trial_boot", self.patience, self.host.reach == "nothing", **options)["answer"]
        return answer

    def lease(self) -> Lease:
        run = self.host.run
        return {
            "run": run.id,
            "attempt": run.attempt,
            "playbook": run.playbook,
            "owner": run.owner,
            "reach": self.host.reach,
            "seconds": self._until_slot(self.silence_seconds()),
            "records": (self.records or self.host.history.since(ArmedRecord)) if run.keeps_journal else [],
        }

    def silence_seconds(self) -> int:
        """The host's own next step, the wait for the rest of its batch, and the operator's margin."""
        waiting = self.host.scratch.waiting_seconds.find() or 0
        return int(self.own_seconds + waiting + self.host.settings["return_seconds"])

    def _until_slot(self, seconds: int) -> int:
        """A host that serves in its trial waits on for its own turn to reboot."""
        slot = self.host.scratch.return_slot.find(self.host.name)
        return seconds + (slot["offset"] - int(time.time()) - seconds) % slot["cycle"] if slot else seconds


def step_timeout(hosts: list[HostContext]) -> int:
    """For a step that makes no boot: waiting for an answer, then the host's slowest work, regenerating a menu."""
    return 2 * max(host.settings["reboot_timeout"] for host in hosts) + _SLOWEST_CALL_SECONDS
