# SPDX-License-Identifier: GPL-3.0-or-later
"""The first look at a host, which changes nothing."""

from pathlib import Path
from typing import cast

from ...module_utils._errors import MitigationError
from ...module_utils._trial.lock import busy_message, is_busy
from .._model.calls import Survey
from .._model.facts import BootFacts, Facts, Readiness
from .._model.left import in_words
from .._model.records import FactsRecord, PolicyRecord
from .._policy.evaluate import evaluate
from .batches import hooks
from .context import HostContext, failure_status

_CONTROLLER_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def read_host(host: HostContext, run: str | None = None, as_login: bool = False) -> Survey:
    """It has `runs` only if a run is named, which needs root unless it is `as_login`."""
    options = {"sysroot": host.settings["sysroot"], "method": host.settings["boot_method"], **host.boot_options()}
    return cast(Survey, host.call("survey_info", as_login=as_login, run=run, needs_root=not as_login, **options))


def record_facts(
    host: HostContext,
    facts: Facts,
    boot: BootFacts | None,
    notes: list[str],
    readiness: Readiness | None = None,
    hold: str | None = None,
) -> None:
    record = FactsRecord(kind="facts", facts=facts, groups=host.groups, boot=boot, warnings=notes)
    if readiness:
        record["readiness"] = readiness
    if hold:
        record["hold"] = hold
    host.history.add(record)


def judge(host: HostContext, facts: Facts, boot: BootFacts | None) -> None:
    if host.policy:
        host.history.add(cast(PolicyRecord, {"kind": "policy", **evaluate(host.policy, facts, boot)}))


def survey_for_reboots(host: HostContext, run: str) -> Survey:
    """The journal of `run` comes along, in case the controller has lost its copy."""
    return keep_survey(host, read_host(host, run))


def keep_survey(host: HostContext, found: Survey) -> Survey:
    history = host.history
    host.scratch.survey.put(found, host.name)
    runs = found["runs"]
    live_run = runs["lock"]["run"] if runs["lock"] and busy_refusal(host) else None
    for other, journal in runs["journals"].items():
        if other != live_run:
            history.keep(journal)
    if not (runs["in_trial"] and history.last(FactsRecord)):
        record_facts(host, found["facts"], found["boot"], found["notes"])
    # A live run's host is that run's to give back. No other run is alive in this folder.
    is_theirs = live_run and all(record["run"] != live_run for record in history.of_all_runs)
    history.add({"kind": "state", "left": [] if is_theirs else runs["left"]})
    return found


def give_up(host: HostContext, error: MitigationError) -> None:
    """End the host's part before it has begun. The job fails for it only after the report is written."""
    left = host.history.left
    host.history.close(failure_status(error), str(error), False if "in_trial" in left else None)
    if left:
        host.run.stop(f"An earlier run has left {host.name} {in_words(left)}.")


def give_up_on_unchecked(hosts: list[HostContext]) -> None:
    """Ansible drops a host whose task crashed from the play, with no record of that. Nor has a hook's check one."""
    for host in hosts:
        if error := hooks.failed_check(host):
            give_up(host, error)
        elif not (host.scratch.checked.has(host.name) or host.history.closed):
            give_up(host, MitigationError("Checking this host did not finish. Ansible's output says why."))


def is_controllers_boot(boot_id: str) -> bool:
    """Boot ids tell also when the controller is reached by SSH, or runs in a container on the host."""
    return _CONTROLLER_BOOT_ID.exists() and _CONTROLLER_BOOT_ID.read_text().strip() == boot_id


def controller_refusal(host: HostContext) -> str | None:
    if is_controllers_boot(host.survey["runs"]["boot_id"]):
        return "This host is the controller, and rebooting it would end the run. Run the playbook from another machine."
    return None


def busy_refusal(host: HostContext) -> str | None:
    lock = host.survey["runs"]["lock"]
    return busy_message(lock) if lock and is_busy(lock, host.run.id, host.settings["resume"]) else None


def occupied_refusal(host: HostContext) -> str | None:
    runs = host.survey["runs"]
    is_ours = runs["lock"] and runs["lock"]["run"] == host.run.id
    if runs["in_trial"] and not (is_ours or busy_refusal(host)):
        return "The host is in a trial boot that another run left behind. Run mitigation_restore.yml first."
    return busy_refusal(host)


def tenant_refusal(host: HostContext) -> str | None:
    """With a drain hook, tenants are looked for again once it has run."""
    return None if hooks.may_move_tenants(host.settings) else " ".join(host.survey["runs"]["tenants"]) or None


def trial_notes(host: HostContext) -> list[str]:
    """What the operator should know about a host before consenting to trials."""
    notes = list(host.survey["boot"]["notes"])
    if host.survey["runs"]["tenants"]:
        notes.append("Other people's work runs here. If any is left after the drain hook, the host is passed over.")
    return notes


def pending_kernel(host: HostContext) -> str | None:
    """The default entry's kernel, if an update has made that one which is not running."""
    found, kernel = host.survey, host.survey["boot"]["default_kernel"]
    return None if found["runs"]["in_trial"] or kernel == found["facts"]["kernel"]["release"] else kernel
