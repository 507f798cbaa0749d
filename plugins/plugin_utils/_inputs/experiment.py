# SPDX-License-Identifier: GPL-3.0-or-later
"""Profiles and workloads, from the many ways of writing them to one."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ...module_utils._cmdline import name_of, require_safe
from ...module_utils._convert import mapping, place, text
from ...module_utils._errors import MitigationError, did_you_mean
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._secrets import mask
from ...module_utils._workloads.registry import ONLY_IN_A_CROSSOVER, check_options
from .._model.settings import Profile, Workload
from .._prometheus import options as prometheus
from .values import word

DEFAULT_PROFILES = {"current": "", "unmitigated": "mitigations=off"}
MOST_PROFILES = 32
MOST_WORKLOADS = 100

_PROFILE_KEYS = ("parameters", "remove", "kernel", "before", "workload_options")
_EXAMPLE = "{current: '', unmitigated: mitigations=off}"


def parse_profiles(given: object, catalogue: Catalogue) -> dict[str, Profile]:
    if not isinstance(given, dict):
        raise MitigationError(f"mitigation_profiles must map names to kernel parameters, as in {_EXAMPLE}.")
    if not 2 <= len(given) <= MOST_PROFILES:
        raise MitigationError(
            f"mitigation_profiles has {len(given)} profile{'s' * (len(given) != 1)}, but a comparison needs at least "
            f"two (and at most {MOST_PROFILES}). The host as it is counts as a profile, as in {_EXAMPLE}."
        )
    profiles = {}
    for name, definition in given.items():
        with place(f"Profile {name!r} of mitigation_profiles"):
            profiles[checked_name(name)] = _parse_profile(definition, catalogue)
    return profiles


def trial_parameters(given: Any, catalogue: Catalogue) -> list[str]:
    parameters = catalogue.validate(given or [])
    if any(name_of(token) == "panic" for token in parameters):
        raise MitigationError("Every trial sets panic= itself, so that a crash boots the default entry. Leave it out.")
    if any(mask(token) != token for token in parameters):
        raise MitigationError("It holds a password, which the records would keep. Put that in the default boot entry.")
    return parameters


def _parse_profile(written: object, catalogue: Catalogue) -> Profile:
    if written is False or written == "off":
        written = "mitigations=off"
    is_short = not isinstance(written, dict) or all(catalogue.is_mitigation(key) for key in written)
    given = {"parameters": written} if is_short else mapping(written, _PROFILE_KEYS)
    profile: Profile = {"parameters": trial_parameters(given.get("parameters"), catalogue)}
    if given.get("remove"):
        profile["remove"] = catalogue.tokens(given["remove"])
        for token in profile["remove"]:
            require_safe(token)
    for key in ("kernel", "before"):
        if given.get(key):
            with place(key, private=True):
                profile[key] = text(given[key]).strip()
    if overrides := given.get("workload_options"):
        if not isinstance(overrides, dict) or not all(isinstance(options, dict) for options in overrides.values()):
            raise MitigationError("workload_options must map workloads to their options, as in {redis: {clients: 10}}.")
        profile["workload_options"] = overrides
    return profile


def choose_reference(profiles: dict[str, Profile], named: str | None) -> str:
    """The profile that leaves the host as it is, if there is one, because AWX may reorder a mapping's keys."""
    if named is None:
        return next((name for name, profile in profiles.items() if not any(profile.values())), next(iter(profiles)))
    if named not in profiles:
        wanted = f"one of the profiles {', '.join(profiles)}"
        raise MitigationError(f"mitigation_reference must be {wanted}, not '{named}'.{did_you_mean(named, profiles)}")
    return named


def parse_workloads(given: Sequence[object], inventory: Collection[str], variable: str) -> list[Workload]:
    if not 1 <= len(given) <= MOST_WORKLOADS:
        raise MitigationError(f"{variable} must name from 1 to {MOST_WORKLOADS} workloads.")
    workloads: dict[str, Workload] = {}
    for entry in given:
        with place(variable):
            workload = _parse_workload(entry, inventory)
        if workloads.setdefault(workload["label"], workload) is not workload:
            raise MitigationError(f"{variable} has '{workload['label']}' twice. Give each its own label.")
    if len(set(map(prometheus.is_live, workloads.values()))) > 1:
        raise MitigationError(
            f"{variable} has prometheus beside a benchmark, whose load would fall on hosts that are serving. "
            "Run the two apart."
        )
    return list(workloads.values())


def _parse_workload(given: object, inventory: Collection[str]) -> Workload:
    options: dict[str, Any] = dict(given) if isinstance(given, dict) else {"name": given}
    if isinstance(options.get("options"), dict):
        options |= options.pop("options")
    if "name" not in options and "command" not in options:
        raise MitigationError(f"One with {', '.join(options)} has no name. Write it as {{name: redis, ...}}.")
    name = word(options.pop("name", "command"))
    label = checked_name(word(options.pop("label", name)))
    run_on = word(options.pop("run_on", None) or "") or None
    if run_on not in (None, "localhost", *inventory):
        raise MitigationError(f"'{label}' is to run on {run_on}, which is not a host of the inventory.")
    if run_on and name == prometheus.NAME:
        raise MitigationError(f"'{label}' is always asked from the controller. Leave run_on out.")
    options = prometheus.check_options(options) if name == prometheus.NAME else check_options(name, options)
    return {"label": label, "name": name, "options": options, "run_on": run_on}


def refuse_live(workloads: Iterable[Workload]) -> None:
    """For all that measures a host by itself."""
    if any(map(prometheus.is_live, workloads)):
        raise MitigationError(ONLY_IN_A_CROSSOVER)


def check_workload_options(profiles: dict[str, Profile], workloads: list[Workload]) -> None:
    by_label = {workload["label"]: workload for workload in workloads}
    for name, profile in profiles.items():
        for label, options in profile.get("workload_options", {}).items():
            if label not in by_label:
                raise MitigationError(
                    f"Profile '{name}' has workload_options for '{label}', which is not one of this run's "
                    f"workloads: {', '.join(by_label)}."
                )
            if prometheus.is_live(by_label[label]):
                raise MitigationError(
                    f"Profile '{name}' has workload_options for '{label}', whose queries must be the same on both "
                    "profiles. Leave them out."
                )
            with place(f"Profile '{name}' of mitigation_profiles"):
                check_options(by_label[label]["name"], by_label[label]["options"] | options)


def checked_name(name: str) -> str:
    if not re.fullmatch(r".{1,64}", name) or not name.isprintable():
        raise MitigationError(f"The name {name!r} must be one line of 1 to 64 characters.")
    return name
