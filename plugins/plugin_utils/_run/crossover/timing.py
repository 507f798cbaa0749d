# SPDX-License-Identifier: GPL-3.0-or-later
"""How long a crossover takes, and how long its hosts wait for a silent controller."""

import math
from collections.abc import Iterable, Mapping, Sequence

from ..._model.crossover import Target
from ..batches.hooks import limit_seconds
from ..context import HostContext
from ..rollout.domains import pack
from ..rollout.estimate import reboot_seconds
from ..rollout.waves import Waves
from .sequence import CrossoverSequence

# The longest that hosts go without a check-in while nothing moves.
TICK_SECONDS = 300
CHECK_IN_SECONDS = 120
# How long a host that has just gone back into service may lack the samples that its guard needs, and usually does.
GRACE_SECONDS = 180
_GUARD_SECONDS = 60


def batches(hosts: Iterable[HostContext], room: Mapping[str, int], at_once: int) -> list[list[HostContext]]:
    by_name = {host.name: host for host in hosts}
    packed = pack({name: host.domain_names for name, host in by_name.items()}, room, at_once)
    return [[by_name[name] for name in names] for names in packed]


def round_seconds(
    hosts: list[HostContext],
    target: Target,
    waves: Waves,
    boot_seconds: float,
    guard_seconds: int = _GUARD_SECONDS,
) -> float:
    """For all these hosts to make one move. Those of a batch boot together, and one batch after another."""
    going = [host for host in hosts if target != "home" or not CrossoverSequence(host).ends_at_home()]
    return sum(
        boot_seconds * max(len(CrossoverSequence(host).boots_to(target)) for host in batch)
        + (0 if target == "home" else guard_seconds)
        for batch in batches(going, waves.room, waves.rollout["at_once"])
    )


def assumed_boot_seconds(hosts: Iterable[HostContext]) -> int:
    return max(map(reboot_seconds, hosts))


def period_seconds(host: HostContext) -> int:
    """From the last host's return to service to the end of the window."""
    return host.settings["warm_up_seconds"] + host.settings["period_seconds"]


def waiting_seconds(hosts: Sequence[HostContext], target: Target | None) -> int:
    """The longest from one check-in to the next, while hosts move to that target or while none does."""
    if target is None:
        return min(TICK_SECONDS, period_seconds(hosts[0])) + CHECK_IN_SECONDS
    # A tick in which check-ins are spared, a boot with its hook, and a tick of waiting for the guards.
    return 2 * TICK_SECONDS + max(2 * host.settings["reboot_timeout"] + limit_seconds(host) for host in hosts)


def assign_slots(hosts: list[HostContext], waves: Waves, seen_boot_seconds: float = 0) -> None:
    """A timer cannot drain, so the timers of two batches must never fire within a reboot of each other.

    Slots on the clock hold that whichever hosts the controller had reached when it died. Delays would not.
    """
    groups = batches(hosts, waves.rollout["limits"], waves.rollout["at_once"])
    assumed, longest = assumed_boot_seconds(hosts), max(host.settings["reboot_timeout"] for host in hosts)
    gap = max(assumed, min(2 * assumed, longest), math.ceil(seen_boot_seconds))
    for rank, group in enumerate(groups):
        for host in group:
            host.scratch.return_slot.put({"offset": rank * gap, "cycle": len(groups) * gap}, host.name)
