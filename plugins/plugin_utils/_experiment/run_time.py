# SPDX-License-Identifier: GPL-3.0-or-later
"""Profiles that are entered without a reboot: by a switch for the workload's processes, or for the whole host."""

from collections.abc import Iterable, Mapping

from ...module_utils._convert import as_boolean, mapping, one_of, place
from ...module_utils._errors import MitigationError
from ...module_utils._trial.run_time import SWITCHES
from ...module_utils._workloads.speculation import PROTECTIONS
from .._model.settings import Method, Profile, StudyProfile, Workload

_POSITIONS = {name: tuple(one.shown) for name, one in PROTECTIONS.items()}
_POSITIONS |= {name: tuple(one.positions) for name, one in SWITCHES.items()}


def parse_switches(written: object) -> dict[str, str]:
    switches = {}
    for name, value in mapping(written, tuple(_POSITIONS)).items():
        with place(name):
            word = {True: "on", False: "off", None: value}[as_boolean(value)]
            switches[name] = one_of(*_POSITIONS[name])(word)
    return switches


def method_of(profiles: Mapping[str, StudyProfile]) -> Method:
    named = {frozenset(profile.get("run_time", ())) for profile in profiles.values()}
    if not any(named):
        return "boots"
    if len(named) > 1 or any(profile["parameters"] for profile in profiles.values()):
        raise MitigationError("With run_time, every profile must set the same switches, and none may have parameters.")
    (names,) = named
    if names & PROTECTIONS.keys() and names & SWITCHES.keys():
        raise MitigationError("It switches both the workload's processes and the whole host. Make that two studies.")
    return "process_switch" if names & PROTECTIONS.keys() else "host_switch"


def of_processes(profile: Profile) -> dict[str, str]:
    return {name: value for name, value in profile.get("run_time", {}).items() if name in PROTECTIONS}


def of_host(profile: Profile) -> dict[str, str]:
    return {name: value for name, value in profile.get("run_time", {}).items() if name in SWITCHES}


def as_booted(profile: Profile) -> Profile:
    """The parameters that would do the same, by which a policy judges the profile."""
    parameters = (SWITCHES[name].positions[value].parameter for name, value in of_host(profile).items())
    return {"parameters": list(filter(None, parameters))}


def is_for_guests(switches: Iterable[str]) -> bool:
    return any(SWITCHES[name].for_guests for name in switches if name in SWITCHES)


def check_reach(switches: Mapping[str, str], workloads: Iterable[Workload]) -> None:
    """A workload that the switch cannot touch would make it look free."""
    for workload in workloads:
        label, options = workload["label"], workload["options"]
        is_elsewhere = workload["run_on"] or options.get("url") or options.get("server")
        if is_elsewhere and switches.keys() & PROTECTIONS.keys():
            raise MitigationError(
                f"This study switches only the processes that a workload starts, so '{label}' cannot have run_on, url "
                "or server. Let it start its own server, or measure the kernel parameter with boots."
            )
        if is_for_guests(switches) and not (is_elsewhere or workload["name"] == "command"):
            raise MitigationError(
                f"This study's switch slows only virtual machines, and '{label}' would run on their host. "
                "Give it run_on, with the name of a guest."
            )
