# SPDX-License-Identifier: GPL-3.0-or-later
"""All that one playbook may do differently from another. The steps themselves never ask which one is running."""

from pathlib import Path

from ..._model.records import RunOptions
from ..._model.report import Report
from ..._report.publish import publish
from ..._report.render.terminal import summary
from ..context import HostContext, TaskResult


class Behaviour:
    """The defaults suit a playbook that only reads its hosts."""

    has_targets = True
    keeps_journal = False

    def runs_without_inventory(self, first: HostContext) -> bool:
        """Whether it then takes this machine."""
        return False

    def check_inputs(self, hosts: list[HostContext]) -> None:
        """From the variables alone."""

    def run_to_resume(self, first: HostContext, place: Path) -> str | None:
        return None

    def begin(self, hosts: list[HostContext]) -> None:
        """Once the run has its folder."""

    def check_host(self, host: HostContext) -> TaskResult | None:
        """Read the host, and record either what is to be done to it or its outcome."""
        raise NotImplementedError

    def may_work(self, host: HostContext) -> bool:
        """Whether the run may change the host, and so answers for the state that it leaves it in."""
        return False

    def budget(self, hosts: list[HostContext]) -> float | None:
        return None

    def close_hosts(self, hosts: list[HostContext]) -> None:
        """Give an outcome to those that have none."""

    def write_report(self, first: HostContext, hosts: list[HostContext]) -> Report:
        settings, folder = first.settings, first.run.folder
        overrides = RunOptions(margin_percent=settings["margin_percent"], cohort_by=settings["cohort_by"])
        overrides["draft_policy"] = settings["draft_policy"]
        return publish([folder], folder, baseline_of(first), {**overrides, "budget_percent": self.budget(hosts)})

    def closing_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        return [summary(report), ""]

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        """What to do next, for a run that is no preview, and has left no host waiting."""
        return []

    def forget_journals(self, host: HostContext) -> None:
        """Once the report is written."""

    def leave_notes(self, host: HostContext) -> bool:
        """Store on the host what a later run will need. Returns whether anything was new."""
        return False

    def needs_another_run(self, host: HostContext) -> bool:
        """Whether a workflow must not end green with the host as this run leaves it."""
        return False

    def must_comply(self, host: HostContext) -> bool:
        """Whether the host fails the job if it breaks the policy."""
        return False


def baseline_of(first: HostContext) -> Path | None:
    baseline = first.scratch.baseline.get()
    return Path(baseline) if baseline else None
