# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning a rollout: each host's part, and the canaries."""

import json
from collections import defaultdict

from ..._experiment.schedules import shuffled
from ..._model.rollout import Rollout
from ..context import HostContext
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from . import progress
from .domains import hosts_at_once, limits_of
from .outages import find_outages
from .waves import Waves


def arrange(hosts: list[HostContext], taking_part: list[HostContext]) -> None:
    first, scratch = hosts[0], hosts[0].scratch
    behaviour = rebooting_behaviour_of(first)
    for outage in find_outages(hosts):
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
    waves = Waves(scratch, rollout).once_back({host.name for host in taking_part if host.history.left})
    blocked = {host.name for host in taking_part if waves.full_domains(host.domain_names)}
    # Before the hosts' boots are counted, since a canary may make more.
    _pick_canaries(first, rollout, alike, blocked)
    kinds = {host.name: kind for kind, members in alike.items() for host in members}
    for host in filter(behaviour.goes_in_waves, taking_part):
        rollout["parts"][host.name] = {
            **progress.work_now(host),
            "domains": host.domain_names if sequence_of(host).interrupts_service() else [],
            "kind": kinds.get(host.name),
            "unfinished": bool(host.follow_up) or behaviour.is_unfinished(host),
        }
    scratch.rollout.put(rollout)


def _pick_canaries(
    first: HostContext, rollout: Rollout, alike: dict[str, list[HostContext]], blocked: set[str]
) -> None:
    """The operator's choice, and any host that is out of service already. Otherwise one host of each kind."""
    patterns = first.settings["canaries"]
    chosen = set(first.ansible.hosts_matching(patterns) if patterns else ()) - blocked
    for kind, members in alike.items():
        going = [host.name for host in members if host.name in chosen or host.history.left]
        others = sorted(shuffled({host.name for host in members}.difference(going)), key=blocked.__contains__)
        rollout["canaries"] += going or [others.pop(0)]
        rollout["stand_ins"][kind] = others[: first.settings["max_refused_drains"]]
    for name in rollout["canaries"]:
        first.scratch.canary.put(name, name)
