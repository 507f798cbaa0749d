# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_audit.yml, and the role `mitigation`."""

from ....module_utils._errors import MitigationError
from ..._model.records import IN_TRIAL_NOTE
from .. import survey
from ..context import HostContext, TaskResult, failure_status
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
            host.say(str(error))
            return None
        host.history.close("audited")
        for note in found["notes"]:
            host.ansible.warn(f"{host.name}: {note}")
        return {"ansible_facts": {"mitigations": found["facts"]}}

    def must_comply(self, host: HostContext) -> bool:
        return True
