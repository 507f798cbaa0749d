# SPDX-License-Identifier: GPL-3.0-or-later
"""Commands, environments, URLs and credentials. No record holds them, so each call reads the variables again."""

from typing import Any

from ....module_utils._errors import MitigationError
from ..._experiment.study import load_study
from ..._inputs.experiment import parse_workloads
from ..._inputs.settings import settings_from
from ..._inputs.variables import parse, used_by
from ..._model.settings import Profile, Workload
from ..._model.storable import FROM_VARIABLES, fingerprint, storable_options
from ..context import HostContext
from ..inputs import given_values

_DEFINITIONS = ("profiles", "reference", "study", "workloads", "catalogue")


def given_workloads(host: HostContext) -> list[Workload]:
    """With their secrets, from the variables of the host whose task this is."""
    given = parse(given_values(host, ("workloads", "study")))
    written = given["workloads"]
    if written is None and given["study"]:
        written = load_study(given["study"], host.catalogue)["workloads"]
    return parse_workloads(written, host.ansible.variables["groups"]["all"], "mitigation_workloads") if written else []


class Secrets:
    def __init__(self, host: HostContext) -> None:
        playbook = host.run.playbook
        given = given_values(host, (name for name in _DEFINITIONS if name in used_by(playbook)))
        self._settings = settings_from(given, playbook, host.ansible.variables["groups"]["all"])

    def options(self, label: str, stored: dict[str, Any], profile: str | None = None) -> dict[str, Any]:
        """A workload's stored options, made whole."""
        given = {item["label"]: item["options"] for item in self._settings["workloads"]}.get(label, {})
        given = given | self._profile(profile).get("workload_options", {}).get(label, {})
        whole = {name: value for name, value in stored.items() if name not in FROM_VARIABLES}
        whole |= {name: given[name] for name in FROM_VARIABLES if name in given}
        _require_same(storable_options(whole), storable_options(stored), f"The workload '{label}'")
        return whole

    def before(self, profile: str, stored: str) -> str:
        command = str(self._profile(profile).get("before", ""))
        _require_same(fingerprint(command), fingerprint(stored), f"The 'before' command of profile '{profile}'")
        return command

    def _profile(self, name: str | None) -> Profile:
        return (self._settings["profiles"] or {}).get(name or "", {})


def _require_same(now: object, planned: object, what: str) -> None:
    if now != planned:
        raise MitigationError(
            f"{what} is no longer what was planned, so its figures could not be compared. Keep values that change, "
            "such as the time, out of it, or pass them in a workload's environment."
        )
