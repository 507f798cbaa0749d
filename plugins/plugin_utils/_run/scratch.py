# SPDX-License-Identifier: GPL-3.0-or-later
"""Notes that steps, and the callback, leave for each other during one invocation of a playbook."""

import json
import os
import shutil
from pathlib import Path
from typing import Any, Generic, TypedDict, TypeVar

from .._model.calls import Approval, Survey
from .._model.crossover import Course, Slot
from .._model.records import FollowUp, Hook, MeasurementRecord, PlanDraft
from .._model.rollout import Outage, Pace, Rollout, Work
from .._model.settings import Settings
from .._model.store import host_key
from . import reserve

_Value = TypeVar("_Value")


class Notes(Generic[_Value]):
    """The notes of one kind: a single one, or one for each key, which is mostly a host's name."""

    def __init__(self, scratch: Path, kind: str) -> None:
        self._scratch, self._kind = scratch, kind

    @property
    def _folder(self) -> Path:
        return self._scratch / self._kind

    def path(self, key: str = "") -> Path:
        return self._folder / host_key(key)

    def put(self, value: _Value, key: str = "") -> None:
        reserve.write_with(self._scratch, lambda: self._write(self.path(key), json.dumps(value)))

    def _write(self, path: Path, text: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # Whole or not at all, since another host's step may be reading it.
        draft = self._scratch / f".{os.getpid()}"
        draft.write_text(text)
        draft.replace(path)

    def has(self, key: str = "") -> bool:
        return self.path(key).exists()

    def get(self, key: str = "") -> _Value:
        value: _Value = json.loads(self.path(key).read_text())
        return value

    def find(self, key: str = "") -> _Value | None:
        return self.get(key) if self.has(key) else None

    def all(self) -> list[_Value]:
        return [json.loads(path.read_text()) for path in sorted(self._folder.glob("*"))]

    def drop(self, key: str = "") -> None:
        self.path(key).unlink(missing_ok=True)


class HostInputs(TypedDict):
    groups: list[str]
    # Each with its limit. They are not among the settings, which would then differ from rack to rack.
    failure_domains: list[tuple[str, str]]
    # Hosts with the same variables have the same key to their settings.
    key: str
    run_wide: dict[str, object]
    error: str | None


class Trouble(TypedDict):
    host: str
    text: str
    # Whether it shows that the host itself has stopped answering.
    silent: bool


class Strike(TypedDict):
    subject: str
    way: str
    reason: str
    host: str


class Outlook(TypedDict):
    """Where the batch at work stands in the whole run."""

    hosts: int
    places: dict[str, int]
    later_seconds: float
    forks: int


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._settings_by_key: dict[str, Settings] = {}
        self.callback_is_loaded: Notes[bool] = Notes(folder, "callback")
        self.inputs: Notes[HostInputs] = Notes(folder, "inputs")
        self.settings: Notes[Settings] = Notes(folder, "settings")
        self.hooks_vary: Notes[bool] = Notes(folder, "hooks_vary")
        self.play: Notes[list[object]] = Notes(folder, "play")
        self.hosts: Notes[list[str]] = Notes(folder, "hosts")

        self.run: Notes[dict[str, Any]] = Notes(folder, "run/fields")
        self.baseline: Notes[str | None] = Notes(folder, "run/baseline")
        self.advice: Notes[str] = Notes(folder, "run/advice")
        # What fails the job without being any one host's fault.
        self.objections: Notes[list[str]] = Notes(folder, "run/objections")
        self.waiting_seconds: Notes[int] = Notes(folder, "run/waiting_seconds")

        self.survey: Notes[Survey] = Notes(folder, "run/survey")
        # Where nothing is booted: the run has root for the host's lock, and the host needs no consent.
        self.may_lock: Notes[bool] = Notes(folder, "run/may_lock")
        self.loads_only_controller: Notes[bool] = Notes(folder, "run/loads_only_controller")
        self.draft: Notes[PlanDraft] = Notes(folder, "run/draft")
        self.checked: Notes[bool] = Notes(folder, "run/checked")
        # The kinds of host whose canary has passed a change, each with the units that any reboot upsets.
        self.passed_kinds: Notes[dict[str, list[str]]] = Notes(folder, "run/passed_kinds")
        # What each host is to keep of the run's digest.
        self.approval: Notes[Approval] = Notes(folder, "run/approval")
        self.digest: Notes[str] = Notes(folder, "run/digest")
        self.soaked: Notes[bool] = Notes(folder, "run/soaked")
        self.follow_up: Notes[FollowUp] = Notes(folder, "run/follow_up")
        # The name of each host that the run has in hand.
        self.held: Notes[str] = Notes(folder, "run/held")
        # The host's dry run has been handed out.
        self.dry_run: Notes[bool] = Notes(folder, "run/dry_run")
        self.measured_elsewhere: Notes[list[MeasurementRecord]] = Notes(folder, "run/measured_elsewhere")
        # The hook that has begun and not ended, or None for a step of ours.
        self.under_way: Notes[Hook | None] = Notes(folder, "run/under_way")
        # Some host of the batch has been handed a hook, so all of them go through hook.yml.
        self.hook_is_due: Notes[bool] = Notes(folder, "run/hook_is_due")
        # From the callback: a host's latest failed task, that of any host, and a connection lost in a hook.
        self.failed_task: Notes[Trouble] = Notes(folder, "run/failed_task")
        self.any_failed_task: Notes[Trouble] = Notes(folder, "run/any_failed_task")
        self.lost_connection: Notes[Trouble] = Notes(folder, "run/lost_connection")

        # What the playbook will do to its hosts, in words; and the whole plan, if that is to be printed last.
        self.plan_details: Notes[str] = Notes(folder, "run/plan_details")
        self.preview: Notes[str] = Notes(folder, "run/preview")
        self.rollout: Notes[Rollout] = Notes(folder, "run/rollout")
        # A preview has a rollout too, but only to show it.
        self.is_rolling: Notes[bool] = Notes(folder, "run/is_rolling")
        self.admitted: Notes[dict[str, Work]] = Notes(folder, "run/admitted")
        self.paces: Notes[dict[str, Pace]] = Notes(folder, "run/paces")
        self.outlook: Notes[Outlook] = Notes(folder, "run/outlook")
        # When a run that has no waves expects to end.
        self.expected_end: Notes[float] = Notes(folder, "run/expected_end")
        # A host was held back for the deadline.
        self.is_late: Notes[bool] = Notes(folder, "run/is_late")
        # By kind of host: a canary has got through.
        self.cleared: Notes[bool] = Notes(folder, "run/cleared")
        self.out: Notes[Outage] = Notes(folder, "run/out")
        # Each of these holds the names of hosts. `refused` are those whose drain was.
        self.canary: Notes[str] = Notes(folder, "run/canary")
        self.started: Notes[str] = Notes(folder, "run/started")
        self.refused: Notes[str] = Notes(folder, "run/refused")
        self.to_soak: Notes[str] = Notes(folder, "run/to_soak")
        self.to_revert: Notes[str] = Notes(folder, "run/to_revert")

        # A crossover's hosts in the order of their moves, how far it has come, and that a turn is being decided.
        self.together: Notes[list[str]] = Notes(folder, "run/together")
        self.course: Notes[Course] = Notes(folder, "run/course")
        self.is_directing: Notes[bool] = Notes(folder, "run/is_directing")
        self.checked_in: Notes[float] = Notes(folder, "run/checked_in")
        self.return_slot: Notes[Slot] = Notes(folder, "run/return_slot")

    def strikes(self, cohort: str) -> Notes[list[Strike]]:
        return Notes(self.folder, f"run/strikes/{host_key(cohort)}")

    def shared_settings(self, key: str) -> Settings:
        """Hosts with the same variables share one object."""
        if key not in self._settings_by_key:
            self._settings_by_key[key] = self.settings.get(key)
        return self._settings_by_key[key]

    def forget_run(self) -> None:
        shutil.rmtree(self.folder / "run", ignore_errors=True)
