# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_measure.yml: an experiment of one period, with no profile but the host as it is."""

from pathlib import Path

from ....module_utils._errors import MitigationError
from ..._model.report import Report
from .. import folder
from ..context import HostContext
from . import next_step
from .experiment import Experiment


class Measure(Experiment):
    # One period is as quickly measured again as resumed.
    keeps_journal = False

    def run_to_resume(self, first: HostContext, place: Path) -> None:
        """Two measurements in one report would be averaged, so the one before makes room."""
        if not (run := folder.latest_with_figures(place)):
            return
        if (experiment := folder.latest_experiment(place)) and not folder.is_finished(place, experiment):
            raise MitigationError(f"{place} holds an unfinished experiment. Choose another mitigation_output_dir.")
        self.set_aside(first, place, run)

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        return self._resuming(hosts) or next_step.after_measurement(first, report)

    def how_to_resume(self, hosts: list[HostContext]) -> str:
        return "measure the hosts that are left with --limit, and merge the folders with mitigation_report.yml"

    def served_journals(self, host: HostContext) -> list[str]:
        return []
