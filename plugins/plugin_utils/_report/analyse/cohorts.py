# SPDX-License-Identifier: GPL-3.0-or-later
"""Regroups the measured hosts by what was observed, since hosts that looked alike at planning may not be."""

import dataclasses
import json
from collections.abc import Sequence

from ..._experiment.cohorts import compares_options, experiment_cohorts, is_named_for, shared_options
from ..model import Cohort, Host, Placement, ScoredBoot, Series, collected, grouped

_Traits = dict[str, object]
# Comparing each with each would take hours if every host of a fleet had settings of its own.
_MOST_VARIANTS_TRIED = 100


def form_cohorts(hosts: Sequence[Host], cohort_by: Sequence[str]) -> list[Cohort]:
    """The largest first. Each host's and series' `cohort_name` becomes the cohort that its experiment planned."""
    strict = compares_options(cohort_by)
    _name_planned_cohorts(hosts, cohort_by)
    measured = collected((series.cohort_name, series) for host in hosts for series in _without_reimports(host))
    unmeasured = grouped((host for host in hosts if not host.series), lambda host: host.cohort_name)
    cohorts = []
    for planned, members in sorted(measured.items()):
        variants = _split(members, strict)
        for number, (traits, own) in enumerate(variants, 1):
            name = planned if len(variants) == 1 else f"{planned} (variant {number})"
            cohort = Cohort(name, [_pooled(same) for __, same in sorted(grouped(own, lambda one: one.host).items())])
            if number == 1:
                cohort.unmeasured = _represented(unmeasured.get(planned, []), members)
            else:
                differences = ", ".join(_differences(variants[0][0], traits))
                cohort.notes.append(f"Kept apart from variant 1, which differs in {differences}.")
            cohorts.append(cohort)
    return sorted(cohorts, key=lambda cohort: -cohort.size)


def _name_planned_cohorts(hosts: Sequence[Host], cohort_by: Sequence[str]) -> None:
    unmeasured = [host for host in hosts if not host.series]
    owners: list[Series | Host] = [*(series for host in hosts for series in host.series), *unmeasured]
    planned = [(owner, owner.planned) for owner in owners if owner.planned and owner.planned.host.settings]
    unplanned = grouped(unmeasured, lambda host: host.cohort_name)
    for hardware, own in grouped(planned, lambda pair: pair[1].host.hardware).items():
        names = _names(hardware, [plan for __, plan in own], cohort_by)
        groups: dict[str, set[str]] = {}
        for (owner, plan), name in zip(own, names, strict=True):
            owner.cohort_name = name
            groups.setdefault(name, set()).update(plan.host.groups)
        for host in unplanned.get(hardware, ()):
            if not (host.planned and host.planned.host.settings):
                host.cohort_name = _home(host, hardware, groups)


def _names(hardware: str, plans: list[Placement], cohort_by: Sequence[str]) -> list[str]:
    """The plans' own names if they divide the hosts rightly, since they also knew the hosts outside the sample."""
    formed, stored = experiment_cohorts([plan.host for plan in plans], cohort_by), [plan.cohort for plan in plans]
    divide_alike = len(set(formed)) == len(set(stored)) == len(set(zip(formed, stored, strict=True)))
    return stored if divide_alike and all(is_named_for(name, hardware) for name in stored) else formed


def _home(host: Host, hardware: str, groups: dict[str, set[str]]) -> str:
    """For a host without a plan: the cohort that the run put it in, or else the one that has most of its groups."""
    stored = host.planned.cohort if host.planned else ""
    if stored in groups or (stored != hardware and is_named_for(stored, hardware)):
        return stored
    shared = {name: len(own.intersection(host.groups)) for name, own in groups.items()}
    most = max(shared.values())
    nearest = [name for name, number in shared.items() if number == most]
    return nearest[0] if len(nearest) == 1 else hardware


def _represented(hosts: list[Host], members: list[Series]) -> list[Host]:
    """Like hardware may serve another tier. Unless the run put a host in the cohort, its groups must say so."""
    measured = {frozenset(series.planned.host.groups) - {"all"} for series in members if series.planned}
    common = frozenset.intersection(*measured) if measured else frozenset()
    kept = []
    for host in hosts:
        groups = frozenset(host.groups) - {"all"}
        is_placed = host.planned and (host.planned.cohort or host.planned.host.settings or host.status == "audited")
        if is_placed or groups in measured or (common and common <= groups):
            kept.append(host)
        else:
            host.cohort_name = f"{host.cohort_name}, outside the experiment"
    return kept


def _without_reimports(host: Host) -> list[Series]:
    """A run that is given together with its own samples.csv counts once."""
    if len(host.series) < 2:
        return host.series
    recorded = {_fingerprint(boot) for series in host.series if series.facts for boot in series.boots}
    return [one for one in host.series if one.facts or not recorded.issuperset(map(_fingerprint, one.boots))]


def _fingerprint(boot: ScoredBoot) -> tuple[object, ...]:
    return boot.profile, *(tuple(values) for values in boot.runs.values())


def _traits(series: Series, strict: bool) -> _Traits:
    """What a host did not get to observe is left out, so that a lost boot makes no cohort of its own."""
    traits: _Traits = {"the reference profile": series.plan["reference"], "emulation": series.emulated}
    traits["the design"] = series.plan["design"], series.plan["method"]
    traits["the profiles measured"] = json.dumps(series.plan["profiles"], sort_keys=True)
    traits.update({f"the state under {name}": observed.state for name, observed in series.observed.items()})
    if strict:
        for workload in series.plan["workloads"]:
            traits[f"the settings of {workload['label']}"] = workload["name"], shared_options(workload["options"])
        traits.update({f"the version of {workload}": version for workload, version in series.tool_versions.items()})
    return traits


def _source_of_traits(series: Series) -> tuple[object, ...]:
    """Like hosts share a few plan and state objects, which are far cheaper to compare than their content."""
    states = [(name, id(observed.state)) for name, observed in series.observed.items()]
    return id(series.plan), series.emulated, *states, *series.tool_versions.items()


def _differences(one: _Traits, other: _Traits) -> list[str]:
    return [name for name, value in other.items() if one.get(name, value) != value]


def _split(members: list[Series], strict: bool) -> list[tuple[_Traits, list[Series]]]:
    variants: list[tuple[_Traits, list[Series]]] = []
    alike: dict[str, tuple[_Traits, list[Series]]] = {}
    for twins in grouped(members, _source_of_traits).values():
        traits = _traits(twins[0], strict)
        alike.setdefault(repr(traits), (traits, []))[1].extend(twins)
    for traits, same in sorted(alike.values(), key=lambda one: (-len(one[0]), -len(one[1]))):
        fitting = [variant for variant in variants[:_MOST_VARIANTS_TRIED] if not _differences(variant[0], traits)]
        home = max(fitting, key=lambda variant: len(variant[1]), default=None)
        if home is None:
            variants.append(home := ({}, []))
        home[0].update(traits)
        home[1].extend(same)
    # A host's repeats are joined in the order of their runs.
    places = {id(series): place for place, series in enumerate(members)}
    for __, own in variants:
        own.sort(key=lambda series: places[id(series)])
    return sorted(variants, key=lambda variant: -len(variant[1]))


def _pooled(repeats: list[Series]) -> Series:
    """The same experiment on the same host, done again, is one longer schedule: the host must not count twice."""
    if len(repeats) == 1:
        return repeats[0]
    boots: list[ScoredBoot] = []
    for series in repeats:
        offset = boots[-1].number if boots else 0
        boots += [dataclasses.replace(boot, number=boot.number + offset) for boot in series.boots]
    return dataclasses.replace(
        repeats[-1],
        boots=boots,
        observed={name: observed for series in repeats for name, observed in series.observed.items()},
        confounders=[confounder for series in repeats for confounder in series.confounders],
        runs_pooled=len(repeats),
    )
