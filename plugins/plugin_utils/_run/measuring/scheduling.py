# SPDX-License-Identifier: GPL-3.0-or-later
"""The part of an experiment's plan that needs all hosts: their cohorts, the sample, and each one's order of boots."""

from collections import defaultdict
from typing import cast

from ....module_utils._errors import MitigationError
from ..._experiment.cohorts import PlannedHost, experiment_cohorts, planning_cohort
from ..._experiment.schedules import DESIGNS, sample
from ..._inputs.settings import require_same_experiment
from ..._model.records import FactsRecord, PlanDraft, PlanRecord
from .. import survey
from ..context import HostContext
from . import fairness


def schedule_hosts(first: HostContext) -> None:
    """Once for all hosts."""
    hosts = first.everyone()
    survey.give_up_on_unchecked(hosts)
    if first.settings["resume"] and not any(host.history.begun for host in hosts):
        raise MitigationError(
            f"Neither the hosts nor the output folder have records of run {first.settings['resume']}. Check the id; "
            "a run that has finished leaves none on its hosts."
        )
    refuse_changed_inputs(hosts)
    fairness.require_own_machines(hosts)
    for cohort, members in _cohorts([host for host in hosts if host.history.begun or not host.history.closed]).items():
        _schedule_cohort(cohort, members, first.settings["sample"])
    if measured := [host for host in hosts if not host.history.closed and host.history.plan["schedule"]]:
        fairness.require_fair_measurements(measured, int(first.ansible.variables["ansible_forks"]))


def refuse_changed_inputs(hosts: list[HostContext]) -> None:
    """Once any host has begun, the stored plans bind the run."""
    if any(host.history.begun for host in hosts):
        for host in hosts:
            if plan := host.history.last(PlanRecord):
                require_same_experiment(plan["inputs"], host.settings, host.run.id)


def _cohorts(hosts: list[HostContext]) -> dict[str, dict[str, HostContext]]:
    """A host that has begun keeps the name that it got then, and so do those like it."""
    if not hosts:
        return {}
    planned, cohort_by = [], hosts[0].settings["cohort_by"] or []
    for host in hosts:
        hardware = planning_cohort(host.history.latest(FactsRecord)["facts"], host.groups, cohort_by)
        plan: PlanDraft = host.history.plan if host.history.begun else host.scratch.draft.get(host.name)
        # A stored plan also has the sizes that were fixed on the host.
        planned.append(PlannedHost(host.name, hardware, host.groups, plan | {"workloads": host.settings["workloads"]}))
    named = list(zip(experiment_cohorts(planned, cohort_by), hosts, strict=True))
    kept = {name: host.history.plan["cohort"] for name, host in named if host.history.begun}
    cohorts: dict[str, dict[str, HostContext]] = defaultdict(dict)
    for name, host in named:
        cohorts[kept.get(name, name)][host.name] = host
    return cohorts


def _default_rounds(host: HostContext, cohort_size: int) -> int:
    """Periods cost no reboot, so every host gets enough for an interval of its own."""
    method, design = host.settings["method"], DESIGNS[host.run.design]
    return 1 if method == "as_found" else design.default_rounds(cohort_size if method == "boots" else 1)


def _schedule_cohort(cohort: str, members: dict[str, HostContext], sample_size: int | None) -> None:
    chosen = sample(members, sample_size) if sample_size else list(members)
    design = DESIGNS[next(iter(members.values())).run.design]
    positions = {name: position for position, name in enumerate(design.arrange(chosen))}
    for name, host in members.items():
        if host.history.begun:
            continue
        if name not in positions:
            reason = f"Not in the sample: {len(chosen)} of {len(members)} like hosts are measured."
            host.history.add(
                {"kind": "outcome", "status": "audited", "reason": reason, "restored": None, "cohort": cohort}
            )
            continue
        draft = host.scratch.draft.get(name)
        rounds = host.settings["boots_per_profile"] or _default_rounds(host, len(chosen))
        # The reference leads, so that hosts agree on the order whatever order the profiles were given in.
        names = sorted(draft["profiles"], key=lambda profile: profile != draft["reference"])
        schedule = design.order(names, positions[name], rounds) if names else []
        host.history.add(cast(PlanRecord, {"kind": "plan", "cohort": cohort, "schedule": schedule, **draft}))
