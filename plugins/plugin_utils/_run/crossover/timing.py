# SPDX-License-Identifier: GPL-3.0-or-later
"""How long a crossover takes, and how long its hosts wait for a silent controller."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ..._model.crossover import Slot, Target
from ..batches.hooks import limit_seconds
from ..context import HostContext
from ..rollout.domains import pack
from ..rollout.estimate import reboot_seconds

# The longest that hosts go without a check-in while nothing moves.
TICK_SECONDS = 300
CHECK_IN_SECONDS = 120


def batches(hosts: Iterable[HostContext], room: Mapping[str, int], at_once: int) -> list[list[HostContext]]:
    by_name = {host.name: host for host in hosts}
    packed = pack({name: host.domain_names for name, host in by_name.items()}, room, at_once)
    return [[by_name[name] for name in names] for names in packed]


def boots_in_turn(groups: Iterable[Sequence[HostContext]], boots: Callable[[HostContext], int]) -> int:
    """The hosts of a batch boot together, and one batch after another."""
    return sum(max(map(boots, group)) for group in groups)


def assumed_boot_seconds(hosts: Iterable[HostContext]) -> int:
    return max(map(reboot_seconds, hosts))


def period_seconds(host: HostContext) -> int:
    """From the last host's return to service to the end of the window."""
    return host.settings["warm_up_seconds"] + host.settings["period_seconds"]


def waiting_seconds(hosts: Sequence[HostContext], target: Target | None) -> int:
    """The longest from one check-in to the next, while hosts move to that target or while none does."""
    if target is None:
        return min(TICK_SECONDS, period_seconds(hosts[0])) + CHECK_IN_SECONDS
    return TICK_SECONDS + max(2 * host.settings["reboot_timeout"] + limit_seconds(host) for host in hosts)


def slots(groups: Sequence[Sequence[HostContext]]) -> dict[str, Slot]:
    """A timer cannot drain, so the timers of two batches must never fire within a reboot of each other.

    Slots on the clock hold that whichever hosts the controller had reached when it died. Delays would not.
    """
    hosts = [host for group in groups for host in group]
    longest = max(host.settings["reboot_timeout"] for host in hosts)
    assumed = assumed_boot_seconds(hosts)
    gap = max(assumed, min(2 * assumed, longest))
    return {
        host.name: {"offset": rank * gap, "cycle": len(groups) * gap}
        for rank, group in enumerate(groups)
        for host in group
    }
