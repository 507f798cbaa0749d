# SPDX-License-Identifier: GPL-3.0-or-later
"""The end of a run: write the report, and only then fail the hosts that failed."""

from ...module_utils._errors import MitigationError
from .._model.left import in_words, remedy
from .._model.records import OutcomeRecord, PolicyRecord, RunRecord, of_kind, stamped
from .._model.store import save_record
from .._policy.evaluate import ORDER_OF_ACTION, unmatched_rules
from .._report.model import collected
from .._report.render.draft import DRAFT_FILE
from .._report.wording import listing
from . import folder
from .bridge import awx, awx_workflow
from .bridge.awx_words import file_lines, results_line
from .context import HostContext, TaskResult
from .playbooks import next_step
from .playbooks.registry import behaviour_of
from .rollout import ticket


def report(first: HostContext) -> TaskResult:
    """Once for all hosts."""
    run, behaviour = first.run, behaviour_of(first)
    hosts = first.everyone() if behaviour.has_targets else []
    behaviour.close_hosts(hosts)
    _warn_of_idle_rules(first, hosts)
    built = behaviour.write_report(first, hosts)
    first.object_to_job(*built["budget"]["breaches"])
    lines = behaviour.closing_lines(first, hosts, built)
    if first.settings["draft_policy"]:
        lines += file_lines(first, "The draft policy, to review,", DRAFT_FILE)
    lines += file_lines(first, "The report", "report.html") or [results_line(first, behaviour.has_targets)]
    lines += ticket.last_words(hosts) or behaviour.next_lines(first, hosts, built)
    text = "\n".join([*lines, *next_step.after_trouble(first, list(filter(behaviour.may_work, hosts)))])
    result = {"mitigation_summary": text, "folder": run.output_dir, "run": run.id} | _deliveries(first)
    if behaviour.has_targets and awx.is_job(first.ansible.variables):
        result |= awx.as_artifacts({**awx.pack(run), **_job_note(first, hosts)})
    return result


def _job_note(first: HostContext, hosts: list[HostContext]) -> dict[str, awx_workflow.JobNote]:
    found = ((host.name, _fault(host)) for host in hosts)
    faults = {name: f"{fault['msg']} {fault.get('reason', '')}".strip() for name, fault in found if fault}
    is_harmless = not any(host.history.begun or host.history.left for host in hosts if host.name in faults)
    unfinished = [host.name for host in hosts if behaviour_of(host).needs_another_run(host)]
    note = awx_workflow.note_of(first, faults, unfinished, is_harmless)
    return awx_workflow.as_artifact(first.ansible.variables, note, first.run.attempt)


def _deliveries(first: HostContext) -> TaskResult:
    """Lists to loop over, which are empty when the report goes nowhere."""
    host, place = first.settings["deliver_host"], first.settings["deliver_dir"]
    if not host:
        return {"deliveries": [], "delivery_folders": []}
    copy = f"{place}/{first.run.folder.name}"
    modes = {copy: "0750", f"{copy}/records": "0700"}
    return {
        "deliveries": [{"host": host, "dir": place}],
        "delivery_folders": [{"host": host, "path": path, "mode": mode} for path, mode in modes.items()],
    }


def _warn_of_idle_rules(first: HostContext, hosts: list[HostContext]) -> None:
    judged = [host for host in hosts if host.history.last(PolicyRecord)]
    matched = {name for host in judged for name in host.history.latest(PolicyRecord)["rules"]}
    policies = {id(host.settings): host.settings["policy"] for host in judged}.values()
    warnings = sorted({warning for policy in policies if policy for warning in unmatched_rules(policy, matched)})
    for warning in warnings:
        first.ansible.warn(warning)
    if warnings:
        latest = of_kind(folder.records_of(first.run.folder, None), RunRecord)[-1]
        save_record(first.run.folder, stamped(latest | {"warnings": warnings}, first.run.id))


def judge_host(host: HostContext) -> TaskResult | None:
    """Fails the task for a host that failed, was not given back, or breaks the policy."""
    behaviour = behaviour_of(host)
    if not behaviour.has_targets:
        return None
    behaviour.forget_journals(host)
    changed = behaviour.leave_notes(host)
    return _fault(host) or {"changed": changed}


def _fault(host: HostContext) -> TaskResult | None:
    """Ansible prints a block of lines for each `msg` that it has not seen yet, so what differs is in `reason`."""
    behaviour, history = behaviour_of(host), host.history
    outcome, verdict = history.last(OutcomeRecord), history.last(PolicyRecord)
    left = history.left if behaviour.may_work(host) else []
    if outcome and (left or history.has_failed):
        state = f"The host is left {in_words(left)}. {remedy(left)}" if left else ""
        reason = f"{outcome['reason'] or ''} {state}".strip()
        if outcome["status"] == "unreachable":
            return {"unreachable": True, "msg": reason}
        return {"failed": True, "msg": "The host failed.", "reason": reason}
    if verdict and not verdict["passes"] and behaviour.must_comply(host):
        return {"failed": True, "msg": "The host breaks the policy.", "reason": _breaches(verdict)}
    return None


def _breaches(verdict: PolicyRecord) -> str:
    """Only their subjects. The summary explains each once, however many hosts have it."""
    broken = [finding for finding in verdict["findings"] if finding["status"] not in ("compliant", "excepted")]
    broken.sort(key=lambda finding: ORDER_OF_ACTION.index(finding["status"]))
    subjects = collected((finding["status"], finding["subject"]) for finding in broken)
    return "; ".join(f"{status}: {listing([*dict.fromkeys(own)], 3)}" for status, own in subjects.items())


def judge_run(first: HostContext) -> None:
    if objections := first.scratch.objections.find():
        raise MitigationError(" ".join(objections))
