# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning a rollout: each host's part, the canaries, and the hosts that are out of service already."""

import json
from collections import defaultdict

from ..._experiment.schedules import shuffled
from ..._model.left import left_after
from ..._model.records import ClaimedRecord, RunRecord, last_of, of_kind
from ..._model.rollout import Outage, Rollout
from .. import folder
from ..context import HostContext
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from . import progress
from .domains import hosts_at_once, limits_of
from .waves import Waves


def arrange(hosts: list[HostContext], taking_part: list[HostContext]) -> None:
    first, scratch = hosts[0], hosts[0].scratch
    behaviour = rebooting_behaviour_of(first)
    for outage in _outages(hosts):
        scratch.out.put(outage, outage["host"])
    rollout: Rollout = {
        "parts": {},
        "at_once": hosts_at_once(first.settings["serial"], len(taking_part)),
        "forks": int(first.ansible.variables["ansible_forks"]),
        "limits": limits_of(host.failure_domains for host in hosts),
        "canaries": [],
        "stand_ins": {},
        "soak_seconds": behaviour.soak_seconds(first),
    }
    alike = defaultdict(list)
    for host in taking_part:
        if not host.follow_up and (kind := behaviour.canary_kind(host)):
            alike[json.dumps(kind)].append(host)
    # Before the hosts' boots are counted, since a canary may make more.
    _pick_canaries(first, rollout, alike)
    kinds = {host.name: kind for kind, members in alike.items() for host in members}
    for host in taking_part:
        rollout["parts"][host.name] = {
            **progress.work_now(host),
            "domains": host.domain_names if sequence_of(host).interrupts_service() else [],
            "kind": kinds.get(host.name),
            "unfinished": bool(host.follow_up) or behaviour.is_unfinished(host),
        }
    scratch.rollout.put(rollout)


def _pick_canaries(first: HostContext, rollout: Rollout, alike: dict[str, list[HostContext]]) -> None:
    """The operator's choice, and any host that is out of service already. Otherwise one host of each kind."""
    patterns, waves = first.settings["canaries"], Waves(first.scratch, rollout)
    chosen = set(first.ansible.hosts_matching(patterns) if patterns else ())
    for kind, members in alike.items():
        going = [host.name for host in members if host.name in chosen or host.history.left]
        blocked = {host.name for host in members if waves.full_domains(host.domain_names)}
        others = sorted(shuffled({host.name for host in members}.difference(going)), key=blocked.__contains__)
        rollout["canaries"] += going or [others.pop(0)]
        rollout["stand_ins"][kind] = others[: first.settings["max_refused_drains"]]
    for name in rollout["canaries"]:
        first.scratch.canary.put(name, name)


def _outages(hosts: list[HostContext]) -> list[Outage]:
    """Whichever run took them out. Of a host that is not in this run, only the folder's records can tell."""
    outages = [
        Outage(host=host.name, domains=host.domain_names)
        for host in hosts
        if host.history.left or (host.scratch.survey.has(host.name) and host.survey["runs"]["left"])
    ]
    place = hosts[0].run.folder
    earlier = {name for run in of_kind(folder.records_of(place, None), RunRecord) for name in run["hosts"]}
    for name in earlier.difference(host.name for host in hosts):
        records = folder.records_of(place, name)
        if left_after(records) and (claimed := last_of(records, ClaimedRecord)):
            outages.append(Outage(host=name, domains=claimed.get("domains", [])))
    return outages
