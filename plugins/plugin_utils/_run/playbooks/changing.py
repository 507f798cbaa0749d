# SPDX-License-Identifier: GPL-3.0-or-later
"""What enforcement and rollback have in common: planning a new default kernel command line for each host."""

from typing import cast

from ....module_utils._errors import MitigationError, Refusal
from ....module_utils._trial.lock import busy_message
from ..._experiment.cohorts import planning_cohort
from ..._inputs.variables import CHANGING
from ..._model.policy import WantedChange
from ..._model.records import ChangeRecord, ChangeResult, IntentRecord, Memory, OutcomeRecord, Purpose
from ..._policy.enforce.digest import bound
from ..._report.wording import count
from .. import plan_text, survey
from ..batches import boot_method
from ..batches.sequence import BootSequence
from ..bridge import awx
from ..changing import approval, kinds
from ..changing.keeping import with_keeping
from ..changing.kinds import needs_reboot
from ..context import HostContext, TaskResult
from ..measuring.fairness import require_own_machines
from .change_sequence import ChangeSequence, ReversalSequence, record_change
from .rebooting import GIVE_CONSENT, Rebooting

_APPROVE = "approve it in the workflow, or launch the change itself with mitigation_reboot_ok=true and"


class Changing(Rebooting):
    # A rollback restores what was there, whether or not that ever worked.
    is_new_line: bool

    def decide(self, host: HostContext) -> tuple[WantedChange, Memory] | None:
        """The change, and what the host is to remember afterwards. None once the host has been left alone."""
        raise NotImplementedError

    def returns_to_proven_line(self, host: HostContext, change: WantedChange) -> bool:
        """Whether the host has run the new line before, so that not even a canary needs the harmless trial."""
        return False

    def check_host(self, host: HostContext) -> TaskResult | None:
        try:
            found = survey.survey_for_reboots(host, host.run.id)
            survey.judge(host, found["facts"], found["boot"])
            self._require_no_other_run(host)
            if not (decision := self.decide(host)):
                return None
            change, memory = decision
            intent = _intent(host, change, memory, self.returns_to_proven_line(host, change))
            host.history.add(with_keeping(host, intent))
        except MitigationError as error:
            # A preview that failed for one refused host would keep the others from being approved.
            if isinstance(error, Refusal) and not self.may_work(host):
                host.history.close("skipped", str(error))
            else:
                survey.give_up(host, error)
            return None
        header = f"default kernel command line of {host.name}"
        before, after = change["before"] + "\n", change["after"] + "\n"
        diff = {"before": before, "after": after, "before_header": header, "after_header": header}
        return {"changed": host.ansible.check_mode, "diff": diff}

    def _require_no_other_run(self, host: HostContext) -> None:
        """A host that complies may still be a canary that was never checked, and never returned to service."""
        lock = host.survey["runs"]["lock"]
        if lock and lock["playbook"] in CHANGING and self.may_work(host):
            host.run.stop(f"An earlier change has not finished on {host.name}.")
        if refusal := busy_message(lock) if lock else survey.occupied_refusal(host):
            raise Refusal(refusal)

    def announce(self, hosts: list[HostContext]) -> tuple[str, TaskResult]:
        """An approval binds: a run with a change that its digest does not cover stops here."""
        require_own_machines(hosts)
        first, changing = hosts[0], [host for host in hosts if not host.history.closed]
        planned, reason = approval.settle(hosts, bound({host.name: host.history.intent for host in changing}))
        first.scratch.digest.put(planned)
        if reason:
            for host in changing:
                self.pass_over(host, reason)
            first.ansible.say(reason)
            first.object_to_job(reason)
        first.scratch.plan_details.put(_describe(hosts, changing, planned))
        result = awx.as_artifacts({"mitigation_preview_digest": planned}) if first.ansible.check_mode else {}
        leaves_approval = any(host.scratch.approval.has(host.name) and self.may_work(host) for host in hosts)
        is_preview_job = awx.is_awx(first.ansible.variables) and first.ansible.check_mode
        consent = _APPROVE if is_preview_job else GIVE_CONSENT
        return f"{consent} -e mitigation_digest={planned}", result | {"approved": leaves_approval}

    def how_to_resume(self, hosts: list[HostContext]) -> str:
        digest = hosts[0].settings["digest"] or hosts[0].settings["preview_digest"]
        return super().how_to_resume(hosts) + (f", with mitigation_digest={digest} as before" if digest else "")

    def may_work(self, host: HostContext) -> bool:
        return host.consent or (host.settings["stage"] and not host.ansible.check_mode)

    def pass_over(self, host: HostContext, reason: str) -> None:
        if host.history.last(IntentRecord):
            record_change(host, "planned")
        super().pass_over(host, reason)

    def canary_kind(self, host: HostContext) -> tuple[str | None, ...] | None:
        intent = host.history.intent
        return (kinds.kind_of(host),) if needs_reboot(intent) and not kinds.has_passed(host) else None

    def reboots(self, host: HostContext, is_canary: bool) -> int:
        return kinds.reboots(host.history.intent, after_canary=not is_canary)

    def pass_canaries(self, canaries: list[HostContext]) -> None:
        kinds.note_passed(canaries)

    def close_hosts(self, hosts: list[HostContext]) -> None:
        super().close_hosts(hosts)
        kinds.forget_failed(hosts)

    def leave_notes(self, host: HostContext) -> bool:
        is_lost = any(one["status"] == "unreachable" for one in host.history.all(OutcomeRecord))
        return self.may_work(host) and not is_lost and approval.leave(host)

    def soak_seconds(self, first: HostContext) -> int:
        return first.settings["soak_seconds"]

    def sequence(self, host: HostContext) -> BootSequence:
        return (ReversalSequence if host.follow_up == "revert" else ChangeSequence)(host, self.is_new_line)

    def after_failure(self, host: HostContext) -> None:
        host.run.stop(f"The change failed on {host.name}.")

    def needs_another_run(self, host: HostContext) -> bool:
        change = host.history.last(ChangeRecord)
        is_made = change is not None and change["result"] in ("applied", "staged", "unchanged")
        return host.history.has_failed or (bool(host.history.last(IntentRecord)) and not is_made)

    def must_comply(self, host: HostContext) -> bool:
        change = host.history.last(ChangeRecord)
        return host.consent and change is not None and change["result"] in ("applied", "unchanged")


def leave_alone(host: HostContext, result: ChangeResult, reason: str | None) -> None:
    line, action = host.survey["boot"]["lines"]["default"], host.run.playbook
    host.history.add(
        {"kind": "change", "action": action, "before": line, "after": line, "result": result, "reason": reason}
    )
    host.history.close("audited", reason)


def _intent(host: HostContext, change: WantedChange, memory: Memory, is_proven: bool) -> IntentRecord:
    staged = change["reboot"] and host.settings["stage"] and not host.settings["reboot_ok"]
    purposes = _purposes(host, change, rebooting=change["reboot"] and not staged)
    method = boot_method.for_change(host, change)[0] if "candidate" in purposes else None
    intent = {
        "kind": "intent",
        **change,
        "memory": memory,
        "old_memory": host.survey["runs"]["memory"],
        "staged": staged,
        "purposes": [purpose for purpose in purposes if not (is_proven and method == "loader" and purpose == "proof")],
        "boot_method": method,
        "cohort": planning_cohort(host.survey["facts"], host.groups, host.settings["cohort_by"] or []),
        "notes": survey.trial_notes(host) + boot_method.change_notes(method) if method else [],
    }
    return cast(IntentRecord, intent)


def _purposes(host: HostContext, change: WantedChange, rebooting: bool) -> list[Purpose]:
    """The boots that make the change. `adopt` writes the line, then reboots to it if that is needed and allowed."""
    runs = host.survey["runs"]
    refusals: list[str | None] = [*runs["change_refusals"]] if change["write"] else []
    if rebooting:
        refusals += [survey.controller_refusal(host), survey.tenant_refusal(host), *runs["reboot_refusals"]]
    if any(refusals):
        raise Refusal(" ".join(filter(None, refusals)))
    # With the line already the default, a trial would have nothing else to fall back on.
    if not rebooting or change["after"] == change["before"]:
        return ["adopt"]
    method, obstacles = boot_method.for_change(host, change)
    if method:
        return ["proof", "candidate", "adopt"]
    if host.settings["without_trial"]:
        return ["adopt"]
    raise Refusal(
        f"{obstacles} To change this host without a trial, and fetch it back by its console "
        "if that fails, set mitigation_without_trial=true."
    )


def _describe(hosts: list[HostContext], changing: list[HostContext], planned: str) -> str:
    run, intents = hosts[0].run, {host.name: host.history.intent for host in changing}
    lines = [f"Plan for run {run.id}: {count(len(intents), 'host')} of {len(hosts):,} to change", ""]
    # An approver in AWX has only the job's output.
    sentences = ((name, _sentence(intent)) for name, intent in intents.items())
    lines += plan_text.grouped(sentences, whole=awx.is_awx(hosts[0].ansible.variables))
    notes = ((name, note) for name, intent in intents.items() for note in intent["reasons"] + intent["notes"])
    lines += plan_text.grouped(notes, "    ")
    lines += plan_text.pending_kernels(host for host in changing if needs_reboot(intents[host.name]))
    lines += plan_text.left_out(host for host in hosts if host.name not in intents)
    return "\n".join([*lines, "", f"Digest: {planned}", *plan_text.deadline_lines(run)])


def _sentence(intent: IntentRecord) -> str:
    edits = {"add": intent["add"], "remove": intent["remove"]}
    edits |= {"activate": [" and ".join(intent["activates"])]} if intent.get("activates") else {}
    what = ", ".join(f"{verb} {' '.join(tokens)}" for verb, tokens in edits.items() if tokens)
    what = what or ("correct the settings that future kernels get" if intent["write"] else "keep the default entry")
    if intent["staged"]:
        return f"{what}; untried, in effect from the next reboot"
    if not intent["reboot"]:
        return f"{what}; no reboot"
    way = "by kexec" if intent.get("boot_method") == "kexec" else "in a one-shot boot"
    tried = f"trying the change {way} first" if "candidate" in intent["purposes"] else "with no trial"
    most, fewest = (kinds.reboots(intent, after_canary) for after_canary in (False, True))
    return f"{what}; {count(fewest, 'reboot')}{f' ({most} on a canary)' if most > fewest else ''}, {tried}"
