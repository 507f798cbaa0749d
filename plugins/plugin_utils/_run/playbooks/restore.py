# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_restore.yml, which needs nothing but the state on the hosts."""

from ....module_utils._errors import MitigationError
from .. import survey
from ..batches.sequence import BootSequence
from ..batches.within_boot import WithinBoot
from ..context import HostContext, TaskResult
from ..crossover import restoring, timing
from ..measuring.fairness import require_own_machines
from ..rollout.waves import Waves
from .rebooting import Rebooting


class Restore(Rebooting):
    def check_host(self, host: HostContext) -> TaskResult | None:
        try:
            runs = survey.survey_for_reboots(host, "*")["runs"]
            if refusal := survey.busy_refusal(host) or (runs["in_trial"] and survey.controller_refusal(host)):
                raise MitigationError(refusal)
            if restoring.is_serving_in_trial(host):
                restoring.hold_timer(host)
        except MitigationError as error:
            survey.give_up(host, error)
            return None
        if not (runs["left"] or runs["journals"] or runs["stray_files"]):
            host.history.close("audited", "No run has left anything here.")
            return None
        # A measurement or a run-time study needs no loader, so neither can its restore.
        is_booted = runs["in_trial"] or runs["stray_files"]
        if host.survey["boot"]["stack"] is None and (runs["is_switched"] or not is_booted):
            host.scratch.may_lock.put(True, host.name)
        if runs["lock"]:
            host.say(f"taking over from run {runs['lock']['run']} ({runs['lock']['owner']})")
        return {"changed": host.ansible.check_mode}

    def announce(self, hosts: list[HostContext]) -> tuple[str, TaskResult]:
        require_own_machines(hosts)
        return "run it without --check", {}

    def arranged(self, hosts: list[HostContext]) -> None:
        """A host that cannot be drained is left to its timer, which must again fire apart from the others."""
        if serving := [host for host in hosts if not host.history.closed and restoring.is_serving_in_trial(host)]:
            timing.assign_slots(serving, Waves(hosts[0].scratch))

    def may_work(self, host: HostContext) -> bool:
        return not host.ansible.check_mode

    def sequence(self, host: HostContext) -> BootSequence:
        if restoring.is_serving_in_trial(host):
            return restoring.ServingSequence(host)
        return BootSequence(host) if host.reach == "boot" else WithinBoot(host)

    def is_unfinished(self, host: HostContext) -> bool:
        return True

    def served_journals(self, host: HostContext) -> list[str]:
        return list(host.survey["runs"]["journals"])
