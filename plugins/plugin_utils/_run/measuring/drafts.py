# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning one host's experiment, all but its schedule: the profiles that it can try, and notes for the operator."""

from itertools import filterfalse

from ....module_utils._errors import MitigationError, Refusal
from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._kernel.verify import failures, predict
from ..._experiment.compliance import fill_from_policy
from ..._experiment.study import profiles_for
from ..._inputs.settings import experiment_inputs
from ..._model.facts import Check, Facts
from ..._model.records import PlanDraft
from ..._model.settings import Profile
from ..._policy.tokens import difference
from ..._policy.trials import for_service, profile_objections, unapproved_for_service
from .. import survey
from ..batches import boot_method, hooks
from ..context import HostContext

EMULATED = "The CPU is emulated: the results will be the emulator's costs, not a real CPU's."


class NothingToCompare(MitigationError):
    """The host is sound, but the study does not apply to it."""


def look_at(host: HostContext) -> None:
    survey.survey_for_reboots(host, host.run.id)


def draft_plan(host: HostContext) -> None:
    refusal = survey.controller_refusal(host) or survey.occupied_refusal(host)
    # A host that is part-way through is taken on whatever else is wrong, so that it gets home.
    if not refusal and not (host.history.begun and host.history.left):
        refusal = boot_method.trial_refusal(host) or survey.tenant_refusal(host)
    if refusal:
        raise Refusal(refusal)
    if not host.history.begun:
        host.scratch.draft.put(_draft(host) | (_for_service(host) if _is_to_serve(host) else {}), host.name)


def _is_to_serve(host: HostContext) -> bool:
    return host.run.design == "crossover"


def _for_service(host: HostContext) -> PlanDraft:
    if kernel := survey.pending_kernel(host):
        raise Refusal(f"Its next reboot starts Linux {kernel}, which has never served there. Reboot it first.")
    return {"design": "crossover", "runs": 1, "seconds": host.settings["period_seconds"]}


def _draft(host: HostContext) -> PlanDraft:
    settings, boot = host.settings, boot_method.starting_point(host)
    line = boot["lines"]["default"] or ""
    profiles, skipped, reference = ({}, {}, None) if settings["self_test"] else _usable_profiles(host)
    return {
        "reference": reference,
        "profiles": {name: one | {"line": _line_of(one, line, host.catalogue)} for name, one in profiles.items()},
        "skipped_profiles": skipped,
        "workloads": [] if settings["self_test"] else settings["workloads"],
        "runs": settings["runs_per_boot"],
        "seconds": settings["run_seconds"],
        "default_line": line,
        "kernel": boot["default_kernel"],
        "boot_method": settings["boot_method"],
        "notes": survey.trial_notes(host) + boot_method.experiment_notes(host) + _profile_notes(host, profiles),
        "inputs": experiment_inputs(settings),
    }


def _line_of(profile: Profile, default_line: str, catalogue: Catalogue) -> str:
    return catalogue.apply(default_line, profile["parameters"], profile.get("remove", []))


def _usable_profiles(host: HostContext) -> tuple[dict[str, Profile], dict[str, str], str | None]:
    if study := host.settings["study"]:
        profiles, skipped = profiles_for(study, host.survey["facts"], host.catalogue)
        skipped |= fill_from_policy(
            study, profiles, host.policy, host.survey["facts"], boot_method.starting_point(host)
        )
        reference = next(iter(profiles), None)
    else:
        profiles, skipped, reference = host.settings["profiles"] or {}, {}, host.settings["reference"]
    inapplicable = study and len(profiles) < 2
    for name, profile in profiles.items():
        if reasons := _objections(host, profile):
            skipped[name] = " ".join(reasons)
    usable = {name: profile for name, profile in profiles.items() if name not in skipped}
    if len(usable) < 2 or reference not in usable:
        # A study that does not apply gives one reason for all its profiles.
        named = [f"{name}: {reason}" for name, reason in skipped.items()]
        reasons = list(set(skipped.values())) if len(set(skipped.values())) == 1 < len(skipped) else named
        message = " ".join(["Nothing is left to compare on this host.", *reasons])
        raise NothingToCompare(message) if inapplicable else Refusal(message)
    return usable, skipped, reference


def _objections(host: HostContext, profile: Profile) -> list[str]:
    facts, boot = host.survey["facts"], boot_method.starting_point(host)
    kernel = profile.get("kernel") or boot["default_kernel"]
    if profile.get("kernel") and kernel not in boot["kernels"]:
        return [f"Linux {kernel} has no boot entry here. Install it, or name one of {', '.join(boot['kernels'])}."]
    line = boot["lines"]["default"] or ""
    reasons = boot_method.profile_refusals(host, line, _line_of(profile, line, host.catalogue))
    # What the running kernel reports says nothing certain about another kernel, or another line.
    if kernel in (None, facts["kernel"]["release"]) and not profile.get("remove"):
        reasons += [explain(check) for check in failures(predict(profile["parameters"], facts, host.catalogue))]
    # With a drain hook, neighbours are looked for once it has run.
    if not hooks.may_move_tenants(host.settings) and _exposes_here(host, profile):
        reasons += host.survey["runs"]["neighbours"]
    reasons += service_objections(host, facts, line, profile)
    return reasons + (policy_objections(host, facts, profile, for_trial=True, observed=False) or [])


def service_objections(host: HostContext, facts: Facts, default_line: str, profile: Profile) -> list[str]:
    if not _is_to_serve(host):
        return []
    return unapproved_for_service(host.policy, facts, *_lowering(default_line, profile, host.catalogue))


def _exposes_here(host: HostContext, profile: Profile) -> bool:
    boot = boot_method.starting_point(host)
    return exposes(boot["lines"]["default"] or "", boot["default_kernel"], profile, host.catalogue)


def exposes(default_line: str, default_kernel: str | None, profile: Profile, catalogue: Catalogue) -> bool:
    """Whether the profile may protect less than the default entry. Another kernel may lack any mitigation."""
    return profile.get("kernel") not in (None, default_kernel) or any(_lowering(default_line, profile, catalogue))


def _lowering(default_line: str, profile: Profile, catalogue: Catalogue) -> tuple[list[str], list[str]]:
    """What the profile adds that weakens a mitigation, and what it takes away that strengthens one."""
    added, removed = difference(default_line, _line_of(profile, default_line, catalogue))
    protective = [token for token in removed if catalogue.is_mitigation(token)]
    return list(filter(catalogue.lowers_protection, added)), list(filterfalse(catalogue.lowers_protection, protective))


def policy_objections(
    host: HostContext, facts: Facts, profile: Profile, *, for_trial: bool, observed: bool
) -> list[str] | None:
    """None where the run has no policy."""
    if not host.policy:
        return None
    policy = for_service(host.policy) if _is_to_serve(host) else host.policy
    return profile_objections(policy, facts, profile["parameters"], profile.get("remove", []), for_trial, observed)


def explain(check: Check) -> str:
    return f"{check['parameter']} is {check['result']}: {check['reason']}"


def _profile_notes(host: HostContext, profiles: dict[str, Profile]) -> list[str]:
    facts, neighbours, notes = host.survey["facts"], host.survey["runs"]["neighbours"], []
    if any(_exposes_here(host, profile) for profile in profiles.values()):
        notes += [f"If the drain hook leaves this, the host is refused: {one}" for one in neighbours]
    logical, cores = facts["cpu"]["logical_cpus"], facts["cpu"]["cores"]
    for name, profile in profiles.items():
        parameters = profile["parameters"]
        if facts["smt"]["active"] and logical and cores and any("nosmt" in token for token in parameters):
            notes.append(f"Profile {name} can turn SMT off, which takes away {logical - cores} of {logical} CPUs.")
        if {check["result"] for check in predict(parameters, facts, host.catalogue)} == {"not_applicable"}:
            notes.append(f"Profile {name} concerns no flaw of this CPU, so expect the same state as without it.")
    if facts["virtual"]["emulated"]:
        notes.append(EMULATED)
    return notes
