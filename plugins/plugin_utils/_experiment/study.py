# SPDX-License-Identifier: GPL-3.0-or-later
"""Studies: reading one, and deciding from a host's facts which of its profiles are worth a reboot."""

from ...module_utils._convert import as_boolean, boolean, mapping, place
from ...module_utils._errors import MitigationError
from ...module_utils._kernel.boot import BootView
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._kernel.off_steps import off_steps
from ...module_utils._kernel.verify import failures, predict
from .._inputs import values
from .._inputs.experiment import MOST_PROFILES, checked_name, trial_parameters
from .._inputs.files import COLLECTION, load_document
from .._model.facts import Facts
from .._model.settings import Profile, Study, StudyProfile
from .._policy.selector import check_fact
from .cohorts import fact
from .run_time import is_for_guests, method_of, parse_switches

_KEYS = ("name", "description", "requires", "profiles", "ladder", "workloads", "counters", "from_policy")
_PROFILE_KEYS = ("parameters", "run_time", "requires")
_TESTS = ("is", "is_not", "has", "lacks")


def load_study(value: object, catalogue: Catalogue) -> Study:
    path, document = load_document(value, "study", COLLECTION / "studies")
    with place(f"The study {path or ''}".strip()):
        study = mapping(document, _KEYS)
        with place("ladder"):
            ladder = boolean(study.get("ladder") or False)
        with place("counters"):
            counters = boolean(study.get("counters") or False)
        requires = _conditions(study.get("requires"))
        profiles = _profiles(study.get("profiles"), ladder, catalogue)
        # Only the user knows which guests there are.
        is_open = is_for_guests(next(iter(profiles.values())).get("run_time", ())) and not study.get("workloads")
        loaded: Study = {
            "name": str(study.get("name") or (path.stem if path else "study")),
            "description": " ".join(str(study.get("description") or "").split()),
            "requires": requires,
            "profiles": profiles,
            "ladder": ladder,
            "workloads": [] if is_open else _workloads(study.get("workloads")),
            "counters": counters,
        }
        if name := study.get("from_policy"):
            empty = [one for one, own in list(loaded["profiles"].items())[1:] if not any(own.values())]
            if name not in empty:
                raise MitigationError("from_policy must name a profile that is empty, and is not the reference.")
            loaded["from_policy"] = str(name)
        return loaded


def _profiles(written: object, ladder: bool, catalogue: Catalogue) -> dict[str, StudyProfile]:
    if not isinstance(written, dict) or (len(written) != 1 if ladder else len(written) < 2):
        needed = "one profile, the ladder's reference" if ladder else "at least two profiles, the reference first"
        raise MitigationError(f"It needs 'profiles': a mapping of names to parameters, with {needed}.")
    if len(written) > MOST_PROFILES:
        raise MitigationError(f"It has {len(written):,} profiles, and the limit is {MOST_PROFILES}. Split it.")
    profiles = {checked_name(str(name)): _profile(name, profile, catalogue) for name, profile in written.items()}
    if method_of(profiles) != "boots" and ladder:
        raise MitigationError("A ladder is booted, so its reference takes no run_time.")
    if ladder and any(profile["parameters"] for profile in profiles.values()):
        raise MitigationError("A ladder starts from the default boot, so its reference takes no parameters.")
    return profiles


def _profile(name: str, written: object, catalogue: Catalogue) -> StudyProfile:
    with place(f"profile '{name}'"):
        given = mapping(written, _PROFILE_KEYS) if isinstance(written, dict) else {"parameters": written}
        parameters = trial_parameters(given.get("parameters"), catalogue)
        profile: StudyProfile = {"parameters": parameters, "requires": _conditions(given.get("requires"))}
        if given.get("run_time"):
            with place("run_time"):
                profile["run_time"] = parse_switches(given["run_time"])
        return profile


def _workloads(written: object) -> list[object]:
    """They are checked where mitigation_workloads is."""
    if not written:
        raise MitigationError("It needs 'workloads': a list of names, or of mappings with 'name' and options.")
    return values.listed(written.replace(",", " ").split() if isinstance(written, str) else written)


def profiles_for(study: Study, facts: Facts, catalogue: Catalogue) -> tuple[dict[str, Profile], dict[str, str]]:
    """The profiles to boot, reference first, and why each other one is left out. Fewer than two skip the host."""
    written = study["profiles"]
    reference = next(iter(written))
    unsuitable = _unmet(study["requires"], facts) or _cannot_apply(written[reference], facts, catalogue)
    if unsuitable:
        return {}, dict.fromkeys(written, unsuitable)
    profiles: dict[str, Profile] = {reference: _planned(written[reference])}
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
            profiles[name] = _planned(profile)
    return profiles, skipped


def _planned(profile: StudyProfile) -> Profile:
    planned: Profile = {"parameters": profile["parameters"]}
    return planned | {"run_time": profile["run_time"]} if "run_time" in profile else planned


def ladder_profiles(facts: Facts, catalogue: Catalogue) -> dict[str, Profile]:
    """Each switches off one more mechanism, and the last has mitigations=off. Empty when no mitigation is running."""
    boot, steps = BootView(facts, catalogue), off_steps(facts, catalogue)
    # Otherwise SMT would come back with whichever step removes the parameter that turned it off.
    indirect = any("nosmt" in token or token.startswith("l1tf=full") for token in boot.settings)
    parameters = ["nosmt"] if facts["smt"]["control"] == "off" and indirect and not boot.tokens_named("nosmt") else []
    profiles: dict[str, Profile] = {}
    for step in steps:
        is_last = step is steps[-1]
        parameters = [*parameters, *step.parameters, *(["mitigations=off"] if is_last else [])]
        profiles["unmitigated" if is_last else f"no_{step.name}"] = {
            "parameters": parameters,
            "ladder": {"step": step.title, "opens": step.opens},
        }
    return profiles


def _cannot_apply(profile: StudyProfile, facts: Facts, catalogue: Catalogue) -> str | None:
    failed = failures(predict(profile["parameters"], facts, catalogue))
    return " ".join(check["reason"] for check in failed) or _unmet(profile["requires"], facts)


def _changes_nothing(parameters: list[str], reference: list[str], facts: Facts, catalogue: Catalogue) -> str | None:
    if parameters == reference:
        # Written the same on purpose, to measure noise.
        return None
    checks = predict(parameters, facts, catalogue) + predict(reference, facts, catalogue)
    if all(check["result"] == "not_applicable" for check in checks):
        return checks[0]["reason"]
    line = facts["kernel"]["cmdline"] or ""
    one, other = (
        {*map(catalogue.canonical, catalogue.apply(line, tokens).split())} for tokens in (parameters, reference)
    )
    return f"The host already boots with {' '.join(parameters or reference)}." if one == other else None


def _conditions(conditions: object) -> list[dict[str, str]]:
    with place("requires"):
        return [_condition(entry) for entry in values.listed(conditions or None)]


def _condition(entry: object) -> dict[str, str]:
    condition = mapping(entry, ("fact", *_TESTS, "otherwise"))
    has_one_test = sum(test in condition for test in _TESTS) == 1
    if not has_one_test or len(condition) != 3 or not all(isinstance(text, str) for text in condition.values()):
        raise MitigationError(f"Each entry needs 'fact', 'otherwise' and one of {', '.join(_TESTS)}, as text.")
    check_fact(condition["fact"])
    return condition


def _unmet(conditions: list[dict[str, str]], facts: Facts) -> str | None:
    """The reason given by the first condition that does not hold."""
    return next((condition["otherwise"] for condition in conditions if not _holds(condition, facts)), None)


def _holds(condition: dict[str, str], facts: Facts) -> bool:
    value = fact(facts, condition["fact"])
    if "is" in condition or "is_not" in condition:
        equal = _meaning(value) == _meaning(condition.get("is", condition.get("is_not")))
        return equal == ("is" in condition)
    found = condition.get("has", condition.get("lacks", "")) in (value if isinstance(value, list | str) else ())
    return found == ("has" in condition)


def _meaning(value: object) -> bool | str:
    return str(value).lower() if as_boolean(value) is None else bool(as_boolean(value))
