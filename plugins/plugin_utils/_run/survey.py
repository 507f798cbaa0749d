# SPDX-License-Identifier: GPL-3.0-or-later
"""The first look at a host, which changes nothing."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._errors import MitigationError
from ...module_utils._trial.lock import busy_message
from ...module_utils._trial.running import trial_nonce
from .._policy.evaluate import evaluate
from .step import Result, Step, Unreachable

_CONTROLLER_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def audit(step: Step) -> Result:
    try:
        found = step.call("survey_info", sysroot=step.settings["sysroot"], **step.boot_options())
        if trial_nonce(found["facts"]["kernel"]["cmdline"] or "") is not None:
            found["notes"].append("The host is in a trial boot, so this is not the state of its default entry.")
        record_facts(step, found)
        judge(step, found)
    except MitigationError as error:
        give_up(step, error)
        return {}
    step.history.close("audited")
    for note in found["notes"]:
        step.ansible.warn(f"{step.host}: {note}")
    return {"ansible_facts": {"mitigations": found["facts"]}}


def record_facts(step: Step, found: Result) -> None:
    step.history.add("facts", facts=found["facts"], groups=step.groups, boot=found["boot"], warnings=found["notes"])


def judge(step: Step, found: Result) -> None:
    if policy := step.settings["policy"]:
        verdict = evaluate(policy, step.host, step.groups, found["facts"], found["boot"], step.catalogue, step.today)
        step.history.add("policy", **verdict)


def give_up(step: Step, error: MitigationError) -> None:
    """End the host's part before it has begun. The job fails for it only after the report is written."""
    away = step.history.away
    step.history.close(failure_status(error), str(error), False if away else None)
    step.say(str(error))
    if away:
        step.run.stop(f"{step.host} is still out of service from an earlier attempt.")
    elif step.settings["resume"] and not step.history.last("facts"):
        step.run.stop(f"{step.host} cannot be read, so it may be the host that the earlier attempt lost.")


def failure_status(error: MitigationError) -> str:
    return "unreachable" if isinstance(error, Unreachable) else "failed"


def survey(step: Step, run: str) -> Result:
    """Read a host that may be rebooted. The journal of `run` comes along, in case the controller lost its copy."""
    found = step.call("survey_info", run=run, **step.boot_options())
    for journal in found["runs"]["journals"].values():
        step.history.keep(journal or [])
    if not (found["runs"]["in_trial"] and step.history.last("facts")):
        record_facts(step, found)
    step.scratch.put(step.note("survey"), found)
    return found


def surveyed(step: Step) -> Result:
    return dict(step.scratch.get(step.note("survey")))


def controller_refusal(found: Result) -> str | None:
    """Boot ids tell also when the controller is reached by SSH, or runs in a container on the host."""
    if _CONTROLLER_BOOT_ID.exists() and _CONTROLLER_BOOT_ID.read_text().strip() == found["runs"]["boot_id"]:
        return "This host is the controller, and rebooting it would end the run. Run the playbook from another machine."
    return None


def occupied_refusal(step: Step, found: Result) -> str | None:
    lock = found["runs"]["lock"]
    if lock and lock["run"] == step.run.id:
        return None
    if lock and not lock["expired"]:
        return busy_message(lock)
    if found["runs"]["in_trial"]:
        return "The host is in a trial boot that another run left behind. Run mitigation_restore.yml first."
    return None


def tenant_refusal(step: Step, found: Result) -> str | None:
    """With a drain hook, tenants are looked for again once it has run."""
    return None if step.settings["drain_tasks"] else " ".join(found["runs"]["tenants"]) or None


def guard_notes(found: Result) -> list[str]:
    """What the operator should know about a host's way back before consenting."""
    notes = list(found["boot"]["notes"])
    if not found["runs"]["systemd"]:
        notes.append("There is no systemd, so no return timer: a trial that loses the controller stays until a reboot.")
    if found["runs"]["tenants"]:
        notes.append("Other people's work runs here. If any is left after the drain hook, the host will be refused.")
    return notes
