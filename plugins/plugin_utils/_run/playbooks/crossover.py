# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_ab.yml with mitigation_design=crossover. Its hosts go through one play together, not in waves."""

from ....module_utils._errors import MitigationError
from ..._model.report import Report
from ..batches import hooks
from ..batches.sequence import BootSequence
from ..context import HostContext, TaskResult
from ..crossover import planning, timing
from ..crossover.sequence import CrossoverSequence, is_complete
from ..measuring.description import describe_crossover
from ..rollout.waves import Waves
from .experiment import Experiment


class Crossover(Experiment):
    def check_inputs(self, hosts: list[HostContext]) -> None:
        super().check_inputs(hosts)
        for host in hosts:
            if missing := hooks.missing_for_service(host.settings):
                raise MitigationError(
                    f"A crossover returns hosts to service in their trials, so it needs the drain, health and undrain "
                    f"hooks. {host.name} lacks {' and '.join(missing)}."
                )

    def announce(self, hosts: list[HostContext]) -> tuple[str, TaskResult]:
        if len({self.may_work(host) for host in hosts}) > 1:
            raise MitigationError("A crossover needs its consents for all hosts or for none. Give them with -e.")
        planning.check(hosts, _planned(hosts))
        return "run the same command with -e mitigation_reboot_ok=true -e mitigation_serve_ok=true", {}

    def goes_in_waves(self, host: HostContext) -> bool:
        return bool(host.follow_up)

    def arranged(self, hosts: list[HostContext]) -> None:
        scratch, planned = hosts[0].scratch, planning.in_order(_planned(hosts))
        waves = Waves(scratch).once_back({host.name for host in planned})
        if planned:
            timing.assign_slots(planned, waves)
        is_to_do = planned and not is_complete(hosts)
        scratch.plan_details.put(describe_crossover(hosts, planning.describe(planned, waves) if is_to_do else []))
        scratch.together.put([host.name for host in planned])

    def consents(self, host: HostContext) -> list[str]:
        return [*super().consents(host), "mitigation_serve_ok=true"]

    def may_work(self, host: HostContext) -> bool:
        return host.consent and host.settings["serve_ok"]

    def is_unfinished(self, host: HostContext) -> bool:
        """The director sees to those."""
        return False

    def sequence(self, host: HostContext) -> BootSequence:
        return CrossoverSequence(host)

    def after_failure(self, host: HostContext) -> None:
        """The director has judged that before it let the host go."""

    def write_report(self, first: HostContext, hosts: list[HostContext]) -> Report:
        if first.scratch.course.has() and not is_complete(hosts):
            first.object_to_job(f"The crossover was abandoned. {first.run.stop_reason() or ''}".strip())
        return super().write_report(first, hosts)


def _planned(hosts: list[HostContext]) -> list[HostContext]:
    return [host for host in hosts if not host.history.closed]
