# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_enforce.yml."""

from typing import cast

from ....module_utils._trial.default_line import is_running
from ..._model.policy import WantedChange
from ..._model.records import Memory
from ..._model.report import Report
from ..._policy.enforce.activation import with_activation
from ..._policy.enforce.change import wanted_change
from ..._policy.situation import HostPolicy
from ..context import HostContext
from . import next_step
from .changing import Changing, leave_alone


class Enforce(Changing):
    is_new_line = True

    def decide(self, host: HostContext) -> tuple[WantedChange, Memory] | None:
        found, memory = host.survey, host.survey["runs"]["memory"]
        if memory["hold"] and not host.settings["release_hold"]:
            reason = f"Held since a rollback {memory['hold']}. Set mitigation_release_hold=true to enforce again."
            leave_alone(host, "held", reason)
            return None
        # The inputs are refused without a policy.
        policy = cast(HostPolicy, host.policy)
        change = wanted_change(policy, found["facts"], found["boot"], memory["managed"])
        change = with_activation(change, policy, found["facts"], found["boot"])
        remembered: Memory = {"managed": change["managed"], "last": memory["last"], "hold": None, "undone": None}
        if change["after"] != change["before"]:
            remembered["last"] = {
                "before": change["before"],
                "after": change["after"],
                "managed": memory["managed"],
                "has_run": is_running(change["before"], found["facts"]["kernel"]["cmdline"] or ""),
            }
        if not (change["write"] or change["reboot"] or remembered != memory):
            leave_alone(host, "unchanged", None)
            return None
        return change, remembered

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        return next_step.after_enforcement(first, hosts, report)
