# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning one host's measurement or run-time study: how far the run may reach there, and which switches work."""

import os

from ....module_utils._errors import MitigationError, Refusal
from ..._experiment.run_time import as_booted
from ..._experiment.study import profiles_for
from ..._inputs.settings import experiment_inputs
from ..._model.calls import Survey
from ..._model.left import in_words
from ..._model.settings import Profile, Study
from .. import survey
from ..batches import hooks
from ..bridge import awx
from ..context import HostContext, Unreachable
from .drafts import EMULATED, NothingToCompare, exposes, policy_objections
from .fairness import foreign_address

_UNLOCKED = "Without root it cannot be locked. The run keeps away from another run's lock, but holds none itself."
_BUSY = "Other people's work runs here. The load will slow it, and it will disturb the figures."
_SMT = "While SMT is off, its sibling CPUs are offline. Interrupts and processes pinned to them may not move back."


def look_at(host: HostContext) -> None:
    """Root is asked for only to lock a host, and on the controller's own machine only where hooks drain it."""
    if host.settings["method"] == "host_switch":
        survey.survey_for_reboots(host, host.run.id)
        return
    found = survey.read_host(host, host.run.id, as_login=True)
    is_own = _is_own_machine(host, found)
    if is_own and not any(one["run_on"] or foreign_address(one) for one in host.settings["workloads"]):
        host.scratch.loads_only_controller.put(True, host.name)
    if (hooks.undrainers(host.settings) or not is_own) and (as_root := _as_root(host, found)):
        host.scratch.may_lock.put(True, host.name)
        found = as_root
    survey.keep_survey(host, found)


def _as_root(host: HostContext, found: Survey) -> Survey | None:
    try:
        return found if found["runs"]["is_root"] else survey.read_host(host, host.run.id)
    except Unreachable:
        raise
    except MitigationError:
        return None


def _is_own_machine(host: HostContext, found: Survey) -> bool:
    """A controller in a container shares its boot id with the node below it, which is no less in production."""
    is_same = survey.is_controllers_boot(found["runs"]["boot_id"]) and found["runs"]["node"] == os.uname().nodename
    return is_same and not awx.is_job(host.ansible.variables)


def draft_plan(host: HostContext) -> None:
    settings, facts, history = host.settings, host.survey["facts"], host.history
    if refusal := _refusal(host):
        raise Refusal(refusal)
    if history.begun:
        return
    profiles, skipped = _profiles(host, study) if (study := settings["study"]) else (settings["profiles"] or {}, {})
    notes = {
        _UNLOCKED: host.reach == "nothing" and not _is_own_machine(host, host.survey),
        _BUSY: settings["method"] != "host_switch" and bool(host.survey["runs"]["tenants"]),
        _SMT: any("smt" in profile.get("run_time", ()) for profile in profiles.values()),
        EMULATED: facts["virtual"]["emulated"],
    }
    host.scratch.draft.put(
        {
            "method": settings["method"],
            "reference": next(iter(profiles)),
            "profiles": profiles,
            "skipped_profiles": skipped,
            "workloads": settings["workloads"],
            "runs": settings["runs_per_boot"],
            "seconds": settings["run_seconds"],
            "default_line": facts["kernel"]["cmdline"] or "",
            "kernel": facts["kernel"]["release"],
            "notes": [note for note, applies in notes.items() if applies],
            "inputs": experiment_inputs(settings),
        },
        host.name,
    )


def _refusal(host: HostContext) -> str | None:
    runs, history = host.survey["runs"], host.history
    if refusal := survey.occupied_refusal(host):
        return refusal
    # A host that is part-way through is taken on whatever else is wrong, so that it gets home.
    if history.begun and history.left and host.reach != "nothing":
        return None
    if history.left or runs["stray_files"]:
        state = f"it {in_words(history.left)}" if history.left else "files here"
        return f"An earlier run has left {state}. Run mitigation_restore.yml first."
    if host.reach == "nothing" and hooks.undrainers(host.settings):
        return "Draining a host needs root, to keep the mark of that on it. Connect as root, or as a user with sudo."
    if host.settings["method"] != "host_switch":
        return None
    # If a switch will not go back, the way home is a reboot.
    return (
        survey.controller_refusal(host)
        or " ".join(runs["timer_refusals"] + runs["reboot_refusals"])
        or survey.tenant_refusal(host)
    )


def _profiles(host: HostContext, study: Study) -> tuple[dict[str, Profile], dict[str, str]]:
    """The reference first. A switch that would do nothing is refused, since its figures would say that it is free."""
    profiles, skipped = profiles_for(study, host.survey["facts"], host.catalogue)
    reference = next(iter(study["profiles"]))
    if reference not in profiles:
        raise NothingToCompare(f"Nothing is left to compare on this host. {skipped[reference]}")
    if idle := " ".join(filter(None, (_idle(host, name) for name in profiles[reference]["run_time"]))):
        raise Refusal(idle)
    for name, profile in profiles.items():
        if reasons := _objections(host, as_booted(profile)):
            skipped[name] = " ".join(reasons)
    usable = {name: profile for name, profile in profiles.items() if name not in skipped}
    if len(usable) < 2 or reference not in usable:
        reasons = [f"{name}: {reason}" for name, reason in skipped.items()]
        raise Refusal(" ".join(["Nothing is left to compare on this host.", *reasons]))
    return usable, skipped


def _idle(host: HostContext, name: str) -> str | None:
    if refusal := host.survey["runs"]["switch_refusals"].get(name):
        return refusal
    flaw = host.survey["facts"]["vulnerabilities"].get("spectre_v2")
    text, has_siblings = flaw["text"] if flaw else "", host.survey["facts"]["smt"]["active"]
    # A process may have a say in one of the two while that one is idle, as STIBP is without SMT.
    if name == "indirect_branch" and not (
        "IBPB: conditional" in text or ("STIBP: conditional" in text and has_siblings)
    ):
        return f"Switching {name} would do nothing here, since neither IBPB nor STIBP is conditional: '{text}'."
    return None


def _objections(host: HostContext, booted: Profile) -> list[str]:
    facts = host.survey["facts"]
    reasons = policy_objections(host, facts, booted, for_trial=True, observed=False) if booted["parameters"] else None
    if not hooks.may_move_tenants(host.settings) and exposes(
        facts["kernel"]["cmdline"] or "", None, booted, host.catalogue
    ):
        return host.survey["runs"]["neighbours"] + (reasons or [])
    return reasons or []
