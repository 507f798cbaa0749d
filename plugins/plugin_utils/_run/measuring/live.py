# SPDX-License-Identifier: GPL-3.0-or-later
"""Figures from the traffic that a host serves. Only the controller asks, so any host's context will do."""

import dataclasses
from contextlib import AbstractContextManager
from functools import cached_property

from ....module_utils._convert import place
from ....module_utils._errors import MitigationError
from ..._model.records import Figures
from ..._prometheus.client import Client
from ..._prometheus.options import is_live, questions_of, subject_of
from ..._prometheus.promql import Subject
from ..._prometheus.reader import Reader
from ..._prometheus.transport import Server
from ..context import HostContext
from .secrets import given_workloads

_SERVER = ("url", "tenant")


def check_hosts(hosts: list[HostContext]) -> None:
    """From the variables alone: one server, whose clock times every window, and on it a name for each host."""
    live = [(host.name, one) for host in hosts for one in host.settings["workloads"] if is_live(one)]
    owners: dict[tuple[str, Subject], str] = {}
    for name, workload in live:
        if any(workload["options"].get(key) != live[0][1]["options"].get(key) for key in _SERVER):
            raise MitigationError(
                f"The workload '{workload['label']}' on {name} has another url or tenant than '{live[0][1]['label']}' "
                f"on {live[0][0]}. Ask one Prometheus about all hosts, or make a run for each server."
            )
        subject = subject_of(workload["options"], name)
        if (owner := owners.setdefault((workload["label"], subject), name)) != name:
            raise MitigationError(
                f"{owner} and {name} would each be credited with the figures of {subject.name}. In the workload "
                f"'{workload['label']}', make the option host a variable that differs between hosts."
            )


class LiveTraffic:
    def __init__(self, host: HostContext) -> None:
        self.host = host

    def check(self, place: str) -> bool:
        """Raises unless every query gives a figure, and every guard holds."""
        plan, notes = self.host.history.plan, []
        for label, reader in self._readers.items():
            with self._about(label):
                notes += reader.check(plan["seconds"])
        if notes := [note for note in notes if note not in plan["notes"]]:
            self.host.history.add(plan | {"notes": plan["notes"] + notes})
        return False

    def now(self) -> float:
        """By Prometheus's clock, which is that of its samples."""
        return next(iter(self._readers.values())).client.now()

    def guard(self, since: float) -> str | None:
        """Why the host, in service `since` then, must stop serving. Raises where that cannot be judged."""
        doubts = []
        for label, reader in self._readers.items():
            try:
                with self._about(label):
                    if reason := reader.guard(since):
                        return f"{self._name(label)}: {reason}"
            except MitigationError as error:
                doubts.append(error)
        if doubts:
            raise doubts[0]
        return None

    def figures(self, label: str, start: float, end: float) -> Figures:
        """A failure is in the result."""
        reader = None
        try:
            reader = self._readers[label]
            figures = reader.figures(start, end)
        except MitigationError as error:
            figures = {"error": str(error)}
        return figures | {"replies": list(reader.client.replies) if reader else []}

    @cached_property
    def _readers(self) -> dict[str, Reader]:
        given = {one["label"]: one["options"] for one in given_workloads(self.host)}
        readers = {}
        for workload in self.host.history.plan["workloads"]:
            label, planned = workload["label"], workload["options"]
            # These are the variables of the task's host. Its credentials go only to the server that it names.
            access = given.get(label, {})
            if any(access.get(name) != planned.get(name) for name in _SERVER):
                raise MitigationError(f"{self._name(label)}: Its url or tenant is no longer what was planned.")
            server = Server(**{one.name: access[one.name] for one in dataclasses.fields(Server) if one.name in access})
            readers[label] = Reader(Client(server), questions_of(planned), subject_of(planned, self.host.name))
        return readers

    def _about(self, label: str) -> AbstractContextManager[None]:
        return place(self._name(label))

    def _name(self, label: str) -> str:
        return f"Workload {label} on {self.host.name}"
