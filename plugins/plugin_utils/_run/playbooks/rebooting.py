# SPDX-License-Identifier: GPL-3.0-or-later
"""What the playbooks that reboot hosts have in common."""

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.records import ClaimedRecord, OutcomeRecord, Status
from ..._model.report import Report
from .. import folder, plan_text, reserve
from ..batches.failures import record_unfinished
from ..batches.sequence import BootSequence
from ..bridge import awx
from ..context import HostContext, TaskResult
from ..remote import Remote
from ..rollout.waves import why_waiting
from .behaviour import Behaviour

GIVE_CONSENT = "run the same command with -e mitigation_reboot_ok=true"


class Rebooting(Behaviour):
    # Of a host that is busy, or runs other people's work.
    refused_status: Status = "failed"

    def check_inputs(self, hosts: list[HostContext]) -> None:
        first = hosts[0]
        if (patterns := first.settings["canaries"]) and not first.ansible.hosts_matching(patterns):
            raise MitigationError(
                f"mitigation_canaries is '{','.join(patterns)}', which matches no host of the inventory."
            )
        if not first.settings["allow_slices"]:
            awx.refuse_slices(first.ansible.variables)

    def begin(self, hosts: list[HostContext]) -> None:
        run = hosts[0].run
        reserve.keep(run.folder)
        reserve.keep(hosts[0].scratch.folder)
        folder.occupy(run.folder)
        run.stop_file.unlink(missing_ok=True)

    def announce(self, hosts: list[HostContext]) -> tuple[str, TaskResult]:
        """Make the checks that need all hosts, and describe the work in `plan_details`.

        Returns how to go on, and the task's result.
        """
        raise NotImplementedError

    def goes_in_waves(self, host: HostContext) -> bool:
        return True

    def arranged(self, hosts: list[HostContext]) -> None:
        """Once the rollout's limits are known, and before the plan is written."""

    def consents(self, host: HostContext) -> list[str]:
        return ["mitigation_reboot_ok=true"]

    def pass_over(self, host: HostContext, reason: str) -> None:
        host.history.close("skipped", reason)

    def is_unfinished(self, host: HostContext) -> bool:
        """Such a host goes before all others, and even once the run is stopped."""
        return bool(host.history.left)

    def canary_kind(self, host: HostContext) -> tuple[str | None, ...] | None:
        """Hosts are of a kind if the same thing is about to boot on them for the first time. None if nothing is."""
        return None

    def reboots(self, host: HostContext, is_canary: bool) -> int:
        """How many a host that has work to do is expected to take, if nothing fails."""
        sequence = self.sequence(host)
        return sum("switches" not in boot for boot in sequence.remaining()) if sequence.interrupts_service() else 0

    def pass_canaries(self, canaries: list[HostContext]) -> None:
        """Once these have had their soak, and before the hosts that they stand for start."""

    def soak_seconds(self, first: HostContext) -> int:
        return 0

    def sequence(self, host: HostContext) -> BootSequence:
        return BootSequence(host)

    def after_failure(self, host: HostContext) -> None:
        """Stop the run, if a host that failed but is safely back is reason for that."""

    def close_hosts(self, hosts: list[HostContext]) -> None:
        first = hosts[0]
        waiting = why_waiting(first.scratch)
        for host in hosts:
            record_unfinished(host)
            history, is_held = host.history, host.scratch.held.has(host.name)
            if is_held or (not history.closed and (history.failures or (history.begun and history.left))):
                reasons = [failure["reason"] for failure in history.failures]
                reasons.append("It is part-way through. Resume the run, or run mitigation_restore.yml.")
                history.close("failed", " ".join(reasons), False)
            elif not (history.closed or history.begun):
                self.pass_over(host, f"Not started. {waiting.get(host.name) or host.run.stop_reason() or ''}".strip())
        refused = first.scratch.refused.all()
        if waiting or refused:
            # So that the hosts keep the records from which the run can be resumed.
            first.run.stop(next(iter(waiting.values()), f"The drain was refused on {plan_text.names(refused)}."))
        if refused and not (first.scratch.objections.find() or any(host.history.finished for host in hosts)):
            first.object_to_job(f"No host could be drained. {refused[0]}: {_outcome_of(hosts, refused[0])}")

    def write_report(self, first: HostContext, hosts: list[HostContext]) -> Report:
        reserve.give_up(first.run.folder)
        report = super().write_report(first, hosts)
        folder.vacate(first.run.folder)
        own = {host.name for host in hosts}
        elsewhere = [name for name, host in report["hosts"].items() if host["left"] and name not in own]
        if elsewhere and any(map(self.may_work, hosts)):
            first.object_to_job(
                f"An earlier run has left {plan_text.names(elsewhere)} locked, out of service or in a trial, outside "
                "the hosts of this run. Run mitigation_restore.yml with this folder."
            )
        # Refusing some hosts is routine. A job that was to reboot hosts and could not touch any must not look green.
        outcomes = [host.history.last(OutcomeRecord) for host in hosts if self.may_work(host)]
        refused = [one for one in outcomes if one and one["status"] == "skipped" and one.get("refused")]
        if refused and refused == outcomes:
            first.object_to_job(f"No host could be measured. {refused[0]['host']}: {refused[0]['reason']}")
        return report

    def how_to_resume(self, hosts: list[HostContext]) -> str:
        """For a run that has left hosts to do."""
        return "run the same command again"

    def served_journals(self, host: HostContext) -> list[str]:
        """The runs whose records the host need not keep once the report is written."""
        return []

    def forget_journals(self, host: HostContext) -> None:
        history = host.history
        if not history.begun or history.left or history.since(ClaimedRecord)[-1]["kind"] == "forgotten":
            return
        if host.ansible.check_mode or not (runs := self.served_journals(host)):
            return
        try:
            Remote(host).call(steps.forget, runs=runs)
        except MitigationError as error:
            host.ansible.warn(
                f"{host.name} still has its copy of the records; mitigation_restore.yml removes it. {error}"
            )
            return
        history.add({"kind": "forgotten"})


def _outcome_of(hosts: list[HostContext], name: str) -> str | None:
    return next(host for host in hosts if host.name == name).history.latest(OutcomeRecord)["reason"]
