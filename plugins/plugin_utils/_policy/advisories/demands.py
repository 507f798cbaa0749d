# SPDX-License-Identifier: GPL-3.0-or-later
"""A rule's demands for the flaws that no status file reports. `all` does not reach these."""

from collections.abc import Iterator

from ..._model.policy import Rule
from ..actions import AUDIT_HYPERVISOR
from ..demands import LEAVE_GUESTS_OUT, STATES, Demand, keep_loading_microcode, keeping_smt_off
from ..situation import Situation
from ..tokens import Edit
from .assess import assess


def required_advisories(rule: Rule, host: Situation) -> Iterator[Demand]:
    for name in filter(host.catalogue.advisories.__contains__, rule["require"]):
        required, found = rule["require"][name]["state"], assess(host.facts, host.catalogue).get(name)
        if required == "any" or not found:
            continue
        demand = Demand(rule["name"], "advisory", name, f"requires {name}: {required}")
        if found.state in STATES[: STATES.index(required) + 1]:
            if found.needed:
                keep_loading_microcode(demand, found.needed, host)
            elif found.state == required == "mitigated" and host.catalogue.advisories[name].needs_smt_off:
                demand.edit = Edit(keeping_smt_off(host))
        else:
            demand.problem, demand.action = f"{name} is {found.state}. {found.text}", found.action
            demand.judged = found.state != "unknown"
            if found.action == AUDIT_HYPERVISOR:
                demand.problem += f" {LEAVE_GUESTS_OUT}"
            elif found.action:
                demand.problem += f" To do: {found.action.text}."
            if found.state == "partial" and required == "mitigated":
                demand.edit = Edit(["nosmt"])
        yield demand
