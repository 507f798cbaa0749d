# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_audit.yml, and the role `mitigation`."""

from ....module_utils._errors import MitigationError
from ..._model.records import IN_TRIAL_NOTE, FactsRecord
from ..._model.report import Report
from .. import plan_text, survey
from ..context import HostContext, TaskResult, failure_status
from . import next_step
from .behaviour import Behaviour


class Audit(Behaviour):
    def runs_without_inventory(self, first: HostContext) -> bool:
        return True

    def check_host(self, host: HostContext) -> TaskResult | None:
        try:
            found = survey.read_host(host)
            if found["in_trial"]:
                found["notes"].append(IN_TRIAL_NOTE)
            survey.record_facts(host, found["facts"], found["boot"], found["notes"], found["readiness"], found["hold"])
            survey.judge(host, found["facts"], found["boot"])
        except MitigationError as error:
            host.history.close(failure_status(error), str(error))
            return None
        host.history.close("audited")
        return {"ansible_facts": {"mitigations": found["facts"]}}

    def close_hosts(self, hosts: list[HostContext]) -> None:
        """Hosts with the same warning share it. In a play with `serial`, earlier batches have had theirs."""
        batch = {host.name for host in hosts[0].batch()}
        read = ((host.name, host.history.last(FactsRecord)) for host in hosts if host.name in batch)
        notes = ((name, note) for name, facts in read if facts for note in facts["warnings"])
        for line in plan_text.at_most(plan_text.grouped(notes, indent=""), "the report"):
            hosts[0].ansible.warn(line.strip())

    def must_comply(self, host: HostContext) -> bool:
        return True

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        return next_step.after_audit(first, hosts, report)
