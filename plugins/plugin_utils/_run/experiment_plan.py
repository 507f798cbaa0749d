# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning an experiment: what each host can try, which hosts are measured, and in what order."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ...module_utils._errors import MitigationError, Refusal
from ...module_utils._kernel.predict import predict
from ...module_utils._kernel.verify import failures
from .._design import boot_order, default_rounds, planning_cohort, sample, shuffled
from .._inputs.experiment import Profile
from .._inputs.settings import experiment_inputs
from .._policy.trials import profile_objections
from .._studies.study import profiles_for
from . import survey
from .start import refuse_changed_inputs
from .step import Result, Step


class NothingToCompare(MitigationError):
    """The host is sound, but the study does not apply to it."""


def check_host(step: Step) -> Result:
    """Draft the host's plan, all but its schedule, which depends on the other hosts."""
    if step.history.finished:
        return {}
    try:
        found = survey.survey(step, step.run.id)
        if not step.history.finished:
            _require_fit(step, found)
            if not step.history.begun:
                step.scratch.put(step.note("draft"), _draft(step, found))
    except (Refusal, NothingToCompare) as error:
        if step.history.away:
            survey.give_up(step, error)
        else:
            step.history.add(
                "outcome", status="skipped", reason=str(error), restored=None, refused=isinstance(error, Refusal)
            )
    except MitigationError as error:
        survey.give_up(step, error)
    return {}


def _require_fit(step: Step, found: Result) -> None:
    refusal = survey.controller_refusal(found) or survey.occupied_refusal(step, found)
    # A host that is part-way through is taken on whatever else is wrong, so that it gets home.
    if not refusal and not step.history.away:
        refusal = " ".join(found["runs"]["trial_refusals"]) or survey.tenant_refusal(step, found)
    if refusal:
        raise Refusal(refusal)


def _draft(step: Step, found: Result) -> dict[str, Any]:
    settings, facts, boot = step.settings, found["facts"], found["boot"]
    profiles, skipped, reference = ({}, {}, None) if settings["self_test"] else _usable_profiles(step, found)
    default_line = boot["lines"]["default"]
    for name, profile in profiles.items():
        line = step.catalogue.apply(default_line, profile["parameters"], profile.get("remove", []))
        profiles[name] = profile | {"line": line}
    return {
        "cohort": planning_cohort(facts, step.groups, settings["cohort_by"] or []),
        "reference": reference,
        "profiles": profiles,
        "skipped_profiles": skipped,
        "workloads": [] if settings["self_test"] else settings["workloads"],
        "runs": settings["runs_per_boot"],
        "seconds": settings["run_seconds"],
        "default_line": default_line,
        "kernel": boot["default_kernel"],
        "notes": survey.guard_notes(found) + _profile_notes(step, facts, profiles),
        "inputs": experiment_inputs(settings),
    }


def _usable_profiles(step: Step, found: Result) -> tuple[dict[str, Profile], dict[str, str], str]:
    if study := step.settings["study"]:
        profiles, skipped = profiles_for(study, found["facts"], step.catalogue)
        reference = next(iter(profiles), "")
    else:
        profiles, skipped, reference = step.settings["profiles"], {}, step.settings["reference"]
    inapplicable = study and len(profiles) < 2
    for name, profile in profiles.items():
        if reasons := _objections(step, found, profile):
            skipped[name] = " ".join(reasons)
    usable = {name: profile for name, profile in profiles.items() if name not in skipped}
    if len(usable) < 2 or reference not in usable:
        # A study that does not apply gives one reason for all its profiles.
        named = [f"{name}: {reason}" for name, reason in skipped.items()]
        reasons = list(set(skipped.values())) if len(set(skipped.values())) == 1 < len(skipped) else named
        message = " ".join(["Nothing is left to compare on this host.", *reasons])
        raise NothingToCompare(message) if inapplicable else Refusal(message)
    return usable, skipped, reference


def _objections(step: Step, found: Result, profile: Profile) -> list[str]:
    facts, kernels, parameters = found["facts"], found["boot"]["kernels"], profile["parameters"]
    kernel = profile.get("kernel") or found["boot"]["default_kernel"]
    if profile.get("kernel") and kernel not in kernels:
        return [f"Linux {kernel} has no boot entry here. Install it, or name one of {', '.join(kernels)}."]
    reasons = []
    # What the running kernel reports says nothing certain about another kernel, or another line.
    if kernel in (None, facts["kernel"]["release"]) and not profile.get("remove"):
        reasons += [explain(check) for check in failures(predict(parameters, facts, step.catalogue))]
    return reasons + (policy_objections(step, facts, profile, for_trial=True, observed=False) or [])


def policy_objections(
    step: Step, facts: dict[str, Any], profile: Profile, *, for_trial: bool, observed: bool
) -> list[str] | None:
    """None where the run has no policy."""
    if not (policy := step.settings["policy"]):
        return None
    about = (policy, step.host, step.groups, facts, profile["parameters"], step.catalogue, step.today)
    return profile_objections(*about, for_trial=for_trial, observed=observed, removed=profile.get("remove", []))


def explain(check: dict[str, str]) -> str:
    return f"{check['parameter']} is {check['result']}: {check['reason']}"


def _profile_notes(step: Step, facts: dict[str, Any], profiles: dict[str, Profile]) -> list[str]:
    notes = []
    logical, cores = facts["cpu"]["logical_cpus"], facts["cpu"]["cores"]
    for name, profile in profiles.items():
        parameters = profile["parameters"]
        if facts["smt"]["active"] and cores and any("nosmt" in token for token in parameters):
            notes.append(f"Profile {name} can turn SMT off, which takes away {logical - cores} of {logical} CPUs.")
        results = {check["result"] for check in predict(parameters, facts, step.catalogue)}
        if results == {"not_applicable"}:
            notes.append(f"Profile {name} concerns no flaw of this CPU, so expect the same state as without it.")
    if facts["virtual"]["emulated"]:
        notes.append("The CPU is emulated: the results will be the emulator's costs, not a real CPU's.")
    return notes


def schedule_hosts(step: Step) -> Result:
    """Once for all hosts: form cohorts, sample them, and give neighbours opposite orders."""
    hosts = step.everyone()
    resume = hosts[0].settings["resume"]
    if resume and not any(host.history.begun for host in hosts):
        raise MitigationError(
            f"Neither the hosts nor the output folder have records of run {resume}. Check the id; "
            "a run that has finished leaves none on its hosts."
        )
    refuse_changed_inputs(step)
    cohorts: dict[str, dict[str, Step]] = defaultdict(dict)
    for host in hosts:
        if host.history.begun:
            cohorts[host.history.last("plan")["cohort"]][host.host] = host
        elif not host.history.closed:
            cohorts[host.scratch.get(host.note("draft"))["cohort"]][host.host] = host
    for members in cohorts.values():
        _schedule_cohort(members, hosts[0].settings["sample"])
    return {}


def _schedule_cohort(members: dict[str, Step], sample_size: int | None) -> None:
    chosen = sample(members, sample_size) if sample_size else list(members)
    positions = {name: position for position, name in enumerate(shuffled(chosen))}
    for name, host in members.items():
        if host.history.begun:
            continue
        if name not in positions:
            host.history.close(
                "audited", f"Not in the sample: {len(chosen)} of {len(members)} like hosts are measured."
            )
            continue
        draft = host.scratch.get(host.note("draft"))
        rounds = host.settings["boots_per_profile"] or default_rounds(len(chosen))
        # The reference leads, so that hosts agree on the order whatever order the profiles were given in.
        names = sorted(draft["profiles"], key=lambda profile: profile != draft["reference"])
        host.history.add("plan", schedule=boot_order(names, positions[name], rounds) if names else [], **draft)


def list_tool_hosts(step: Step) -> Result:
    """Where this host's workloads will run. A begun run keeps the sizes that it fixed the first time."""
    if step.history.closed or step.history.begun:
        return {"places": []}
    return {"places": sorted({workload["run_on"] or step.host for workload in step.history.last("plan")["workloads"]})}


def check_tools(step: Step) -> Result:
    """Delegated to each of those places: find or install the tools, and fix thread counts and sizes."""
    if step.history.closed:
        return {}
    place, plan = step.arguments["place"], step.history.last("plan")
    there = [workload for workload in plan["workloads"] if (workload["run_on"] or step.host) == place]
    may_install = step.settings["install_tools"]
    try:
        answer = step.call(
            "workload_tools",
            workloads=[{key: workload[key] for key in ("label", "name", "options")} for workload in there],
            install=may_install and step.consent,
        )
    except MitigationError as error:
        step.history.close("failed", f"Looking for the workloads' tools on {place} failed: {error}")
        return {}
    workloads, notes = [], []
    for workload in plan["workloads"]:
        found = answer["workloads"].get(workload["label"], {"options": workload["options"], "problem": None})
        to_install = found["problem"] and found["packages"] and may_install and not step.consent
        if to_install:
            notes.append(f"For {workload['label']}, {', '.join(found['packages'])} will be installed.")
        elif found["problem"]:
            notes.append(f"Workload {workload['label']} is left out: {found['problem']}")
            continue
        workloads.append(workload | {"options": found["options"]})
    step.history.amend(plan, workloads=workloads, notes=plan["notes"] + notes)
    if not workloads:
        step.history.add("outcome", status="skipped", reason=" ".join(notes), restored=None, refused=True)
    return {"changed": answer.get("changed", False)}
