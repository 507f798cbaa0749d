# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_ab.yml. Its planning and its boots are in `measuring`."""

from pathlib import Path

from ....module_utils._errors import MitigationError, Refusal
from ..._model.records import ArmedRecord, ArrivedRecord, FactsRecord, PlanRecord, of_kind
from ..._model.report import Report
from .. import folder, survey
from ..batches.sequence import BootSequence
from ..bridge.awx_words import is_thrown_away
from ..context import HostContext, TaskResult
from ..measuring import drafts, fairness, scheduling, without_reboot
from ..measuring.description import describe_plan
from ..measuring.periods import PeriodSequence
from ..measuring.sequence import ExperimentSequence
from . import next_step
from .rebooting import Rebooting


class Experiment(Rebooting):
    keeps_journal = True
    refused_status = "skipped"

    def runs_without_inventory(self, first: HostContext) -> bool:
        return first.is_undisturbed

    def check_inputs(self, hosts: list[HostContext]) -> None:
        super().check_inputs(hosts)
        fairness.check_workloads(hosts)
        if any("from_policy" in (host.settings["study"] or ()) and not host.settings["policy"] for host in hosts):
            raise MitigationError("This study measures what a policy costs. Set mitigation_policy, such as to stig.")

    def run_to_resume(self, first: HostContext, place: Path) -> str | None:
        run = first.settings["resume"] or folder.latest_experiment(place)
        if not run or not folder.is_finished(place, run):
            return run
        if first.settings["resume"]:
            raise MitigationError(f"Run {run} has finished, and its report is in {place}. Leave mitigation_resume out.")
        self.set_aside(first, place, run)
        return None

    def set_aside(self, first: HostContext, place: Path, run: str) -> None:
        earlier = folder.set_aside(place, run)
        first.ansible.say(f"Run {run} has finished, so this is a new one. The old one is now in {earlier}")
        baseline = Path(first.settings["baseline"] or earlier)
        if place in (baseline, baseline.parent) and not baseline.is_relative_to(earlier):
            first.scratch.baseline.put(str(earlier / baseline.relative_to(place)))

    def begin(self, hosts: list[HostContext]) -> None:
        scheduling.refuse_changed_inputs(hosts)
        super().begin(hosts)

    def check_host(self, host: HostContext) -> None:
        history, planner = host.history, drafts if _reboots(host) else without_reboot
        try:
            if not history.finished:
                planner.look_at(host)
            # The host's journal may have told that it has finished.
            if not history.finished:
                planner.draft_plan(host)
        except drafts.NothingToCompare as error:
            history.close("skipped", str(error))
        except MitigationError as error:
            if isinstance(error, Refusal) and not (history.begun and history.left):
                history.refuse(str(error))
                return
            survey.give_up(host, error)
            if host.settings["resume"] and not history.last(FactsRecord):
                host.run.stop(f"{host.name} cannot be read, so it may be the host that the earlier attempt lost.")

    def announce(self, hosts: list[HostContext]) -> tuple[str, TaskResult]:
        hosts[0].scratch.plan_details.put(describe_plan(hosts))
        needed = sorted({f"-e {consent}" for host in hosts for consent in self.consents(host)})
        return f"run the same command with {' '.join(needed)}", {}

    def consents(self, host: HostContext) -> list[str]:
        return ["mitigation_load_ok=true"] if host.is_undisturbed else super().consents(host)

    def may_work(self, host: HostContext) -> bool:
        return host.may_measure

    def canary_kind(self, host: HostContext) -> tuple[str, str] | None:
        kernel = survey.pending_kernel(host) if _reboots(host) else None
        return (host.history.plan["cohort"], kernel) if kernel else None

    def sequence(self, host: HostContext) -> BootSequence:
        return ExperimentSequence(host) if _reboots(host) else PeriodSequence(host)

    def after_failure(self, host: HostContext) -> None:
        """With a kernel update pending, the way back of all hosts like this one is now in doubt."""
        kernel, history = survey.pending_kernel(host), host.history
        came_up = any(record["purpose"] == "proof" for record in history.all(ArrivedRecord))
        # A failed dry run leaves no failure record, and says nothing of the kernel.
        was_tried = _reboots(host) and of_kind(history.of_attempt, ArmedRecord) and (history.failures or came_up)
        if kernel and was_tried and (host.is_canary or not came_up):
            host.run.stop(f"{host.name} failed on its first boots of Linux {kernel}.")

    def budget(self, hosts: list[HostContext]) -> float | None:
        """A plan or a self-test measures nothing, and does not fail for that."""
        measures = any(host.may_measure and not host.settings["self_test"] for host in hosts)
        return hosts[0].settings["budget_percent"] if measures else None

    def closing_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        # A plan has no results to sum up.
        return [] if first.scratch.advice.has() else super().closing_lines(first, hosts, report)

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        if first.settings["self_test"]:
            return self._resuming(hosts) or next_step.after_self_test(report)
        return self._resuming(hosts) or next_step.after_experiment(first, report)

    def _resuming(self, hosts: list[HostContext]) -> list[str]:
        has_more = any(host.history.last(PlanRecord) and not host.history.finished for host in hosts)
        has_begun = any(host.history.begun for host in hosts)
        return [f"To resume, {self.how_to_resume(hosts)}"] if has_more and has_begun else []

    def how_to_resume(self, hosts: list[HostContext]) -> str:
        if is_thrown_away(hosts[0]):
            return f"launch the job again with mitigation_resume={hosts[0].run.id}"
        return f"run the same command with {next_step.option('output_dir', hosts[0].run.output_dir)}"

    def served_journals(self, host: HostContext) -> list[str]:
        """None of a run that is to be resumed. An earlier one in the folder may have been cut short just here."""
        if host.run.stop_reason() or host.reach == "nothing":
            return []
        return [host.run.id, *folder.runs_set_aside(host.run.folder)]


def _reboots(host: HostContext) -> bool:
    return host.settings["method"] == "boots"
