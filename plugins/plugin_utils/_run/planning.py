# SPDX-License-Identifier: GPL-3.0-or-later
"""Checking each host, showing the plan, and saying which hosts go on to be worked on, in which wave."""

from collections import defaultdict

from .._experiment.schedules import shuffled
from . import survey
from .context import HostContext, TaskResult
from .playbooks.registry import behaviour_of, rebooting_behaviour_of
from .run import Wave


def check_host(host: HostContext) -> TaskResult | None:
    result = behaviour_of(host).check_host(host)
    host.scratch.checked.put(True, host.name)
    return result


def announce(first: HostContext) -> TaskResult:
    """Once for all hosts."""
    hosts, behaviour = first.everyone(), rebooting_behaviour_of(first)
    survey.give_up_on_unchecked(hosts)
    how_to_go_on, result = behaviour.announce(hosts)
    planned = [host for host in hosts if not host.history.closed]
    working = [host for host in planned if behaviour.may_work(host)]
    for host in planned:
        if not (behaviour.may_work(host) or host.history.begun):
            behaviour.pass_over(
                host, "Planned only: nothing is changed without mitigation_reboot_ok=true, or in check mode."
            )
    if planned and not working:
        first.scratch.advice.put(f"Nothing was changed. To go on, {how_to_go_on}")
    returning = [host for host in hosts if behaviour.may_work(host) and _is_to_return(host)]
    return result | _waves(hosts, working, returning)


def leave_notes(host: HostContext) -> TaskResult:
    return {"changed": behaviour_of(host).leave_notes(host)}


def _is_to_return(host: HostContext) -> bool:
    """A host that this run has no work for, but that an earlier one did not fully give back."""
    if not (host.history.closed and host.scratch.survey.has(host.name)) or host.history.has_failed:
        return False
    runs = host.survey["runs"]
    return not runs["in_trial"] and bool(host.history.left or (runs["stray_files"] and not runs["lock"]))


def _waves(hosts: list[HostContext], working: list[HostContext], returning: list[HostContext]) -> TaskResult:
    """Each host's groups: those that an earlier run left out go first, then the canaries, then the rest."""
    first, canaries = hosts[0], _canaries(working)
    waves: dict[str, list[Wave]] = {host.name: [] for host in hosts}
    for host in returning:
        host.scratch.follow_up.put("return", host.name)
        waves[host.name].append("unfinished")
    for host in working:
        if rebooting_behaviour_of(host).is_unfinished(host):
            waves[host.name].append("unfinished")
        else:
            waves[host.name].append("first" if host.name in canaries else "rest")
    for name in canaries:
        waves[name].append("canaries")
    return {
        "groups": {name: list(map(first.run.wave_group, own)) for name, own in waves.items()},
        "soak": bool(first.settings["soak_seconds"]) and ["rest"] in waves.values(),
    }


def _canaries(working: list[HostContext]) -> set[str]:
    """One host of each kind. One that is out of service already costs nothing more."""
    kinds = defaultdict(list)
    for host in working:
        if kind := rebooting_behaviour_of(host).canary_kind(host):
            kinds[kind].append(host)
    chosen = ([host for host in alike if host.history.left] or alike for alike in kinds.values())
    return {shuffled(host.name for host in alike)[0] for alike in chosen}
