# SPDX-License-Identifier: GPL-3.0-or-later
"""Studies: reading one, and deciding from a host's facts which of its profiles are worth a reboot."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ...module_utils._errors import MitigationError, did_you_mean
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._kernel.checks import NOT_APPLICABLE
from ...module_utils._kernel.predict import predict
from ...module_utils._kernel.verify import failures
from .._user_files import load_yaml
from .conditions import check_conditions, check_keys, unmet
from .ladder import ladder_profiles

Profiles = dict[str, dict[str, Any]]

_READY = Path(__file__).resolve().parents[3] / "studies"
_KEYS = ("name", "description", "requires", "profiles", "ladder", "workloads", "counters")
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def ready_studies() -> list[str]:
    return sorted(path.stem for path in _READY.glob("*.yml"))


def load_study(name_or_path: str | Path) -> dict[str, Any]:
    path = _locate(str(name_or_path).strip())
    where = f"The study {path}"
    study = check_keys(load_yaml(path, "the study"), _KEYS, where)
    profiles = study.get("profiles")
    ladder = _switch(study, "ladder", where)
    if not isinstance(profiles, dict) or (len(profiles) != 1 if ladder else len(profiles) < 2):
        needed = "one profile, the ladder's reference" if ladder else "at least two profiles, the reference first"
        raise MitigationError(f"{where} needs 'profiles': a mapping of names to parameters, with {needed}.")
    if ladder and _profile("reference", next(iter(profiles.values())), where)["parameters"]:
        raise MitigationError(f"{where}: a ladder starts from the default boot, so its reference takes no parameters.")
    return {
        "name": str(study.get("name") or path.stem),
        "description": " ".join(str(study.get("description") or "").split()),
        "requires": check_conditions(study.get("requires"), where),
        "profiles": {str(name): _profile(name, profile, where) for name, profile in profiles.items()},
        "ladder": ladder,
        "workloads": _workloads(study.get("workloads"), where),
        "counters": _switch(study, "counters", where),
    }


def _locate(word: str) -> Path:
    names = ready_studies()
    if word.lower() in names:
        return _READY / f"{word.lower()}.yml"
    if re.search(r"[/.]", word) or Path(word).is_file():
        return Path(word)
    raise MitigationError(
        f"There is no ready study '{word}'.{did_you_mean(word, names)} "
        f"Choose from {', '.join(names)}, or give the path of your own file."
    )


def _switch(study: dict[str, Any], key: str, where: str) -> bool:
    word = str(study.get(key) or "false").lower()
    if word not in _SWITCH:
        raise MitigationError(f"{where}: '{key}' must be true or false, not '{study[key]}'.")
    return _SWITCH[word]


def _profile(name: Any, profile: Any, where: str) -> dict[str, Any]:
    where = f"{where}, profile '{name}'"
    if not re.fullmatch(r"\w[\w.-]{0,63}", str(name), re.ASCII):
        raise MitigationError(f"{where}: name it with up to 64 letters, digits and _ . -")
    fields = profile if isinstance(profile, dict) else {"parameters": profile}
    check_keys(fields, ("parameters", "requires"), where)
    try:
        parameters = Catalogue().tokens(fields.get("parameters"))
    except MitigationError as error:
        raise MitigationError(f"{where}: {error}") from error
    return {"parameters": parameters, "requires": check_conditions(fields.get("requires"), where)}


def _workloads(workloads: Any, where: str) -> list[Any]:
    """As mitigation_workloads takes them: names, or mappings with a name and options."""
    if isinstance(workloads, str):
        workloads = workloads.replace(",", " ").split()
    names = [item.get("name") if isinstance(item, dict) else item for item in workloads or ()]
    if not isinstance(workloads, list) or not names or not all(isinstance(name, str) for name in names):
        raise MitigationError(f"{where} needs 'workloads': a list of names, or of mappings with 'name' and options.")
    return workloads


def profiles_for(study: dict[str, Any], facts: dict[str, Any], catalogue: Catalogue) -> tuple[Profiles, dict[str, str]]:
    """The profiles to boot, reference first, and why each other one is left out. Fewer than two skip the host."""
    written: Profiles = study["profiles"]
    for profile in written.values():
        catalogue.validate(profile["parameters"])
    reference = next(iter(written))
    unsuitable = unmet(study["requires"], facts) or _cannot_apply(written[reference], facts, catalogue)
    if unsuitable:
        return {}, dict.fromkeys(written, unsuitable)
    profiles: Profiles = {reference: {"parameters": written[reference]["parameters"]}}
    if study["ladder"]:
        steps = ladder_profiles(facts, catalogue)
        nothing = {"unmitigated": "No mitigation that a parameter can switch off is running on this host."}
        return profiles | steps, {} if steps else nothing
    skipped = {}
    for name, profile in list(written.items())[1:]:
        reason = _cannot_apply(profile, facts, catalogue) or _changes_nothing(
            profile["parameters"], written[reference]["parameters"], facts, catalogue
        )
        if reason:
            skipped[name] = reason
        else:
            profiles[name] = {"parameters": profile["parameters"]}
    return profiles, skipped


def _cannot_apply(profile: dict[str, Any], facts: dict[str, Any], catalogue: Catalogue) -> str | None:
    failed = failures(predict(profile["parameters"], facts, catalogue))
    return " ".join(check["reason"] for check in failed) or unmet(profile["requires"], facts)


def _changes_nothing(
    parameters: list[str], reference: list[str], facts: dict[str, Any], catalogue: Catalogue
) -> str | None:
    if parameters == reference:
        # Written the same on purpose, to measure noise.
        return None
    checks = predict(parameters, facts, catalogue) + predict(reference, facts, catalogue)
    if all(check["result"] == NOT_APPLICABLE for check in checks):
        return checks[0]["reason"]
    line = facts["kernel"]["cmdline"] or ""
    one, other = (
        {*map(catalogue.canonical, catalogue.apply(line, tokens).split())} for tokens in (parameters, reference)
    )
    return f"The host already boots with {' '.join(parameters or reference)}." if one == other else None
