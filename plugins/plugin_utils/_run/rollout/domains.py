# SPDX-License-Identifier: GPL-3.0-or-later
"""Failure domains: how many hosts each can spare, and batches that keep to that."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence


def hosts_at_once(allowed: str, hosts: int) -> int:
    """A percentage is rounded down, but to no less than one host."""
    wanted = hosts * int(allowed[:-1]) // 100 if allowed.endswith("%") else int(allowed)
    return max(1, min(hosts, wanted))


def limits_of(memberships: Iterable[Sequence[tuple[str, str]]]) -> dict[str, int]:
    """From every host's domains. Where they give a domain different limits, the strictest holds."""
    sizes: Counter[str] = Counter()
    given = defaultdict(set)
    for own in memberships:
        sizes.update({domain for domain, __ in own})
        for domain, allowed in own:
            given[domain].add(allowed)
    return {
        domain: min(hosts_at_once(one, sizes[domain]) if one.endswith("%") else int(one) for one in allowed)
        for domain, allowed in given.items()
    }


def pack(domains: Mapping[str, Sequence[str]], room: Mapping[str, int], at_once: int) -> list[list[str]]:
    """Batches of the hosts in `domains`, but for those of a domain with no room.

    Each host goes into the first batch that can take it, so a batch is short only if no later host would fit.
    """
    hosts = {name: own for name, own in domains.items() if all(room[domain] > 0 for domain in own)}
    batches: list[list[str]] = []
    taken: Counter[tuple[int, str]] = Counter()
    # The first batch with room in a domain, and with room at all. They spare a search from the start for each host.
    first_free: Counter[str] = Counter()
    first_open = 0
    for name in _most_pressing_first(hosts, room) if at_once > 1 else hosts:
        own = hosts[name]
        number = max([first_open, *(first_free[domain] for domain in own)])
        while number < len(batches) and (
            len(batches[number]) == at_once or any(taken[number, domain] == room[domain] for domain in own)
        ):
            number += 1
        if number == len(batches):
            batches.append([])
        batches[number].append(name)
        for domain in own:
            taken[number, domain] += 1
            while taken[first_free[domain], domain] == room[domain]:
                first_free[domain] += 1
        while first_open < len(batches) and len(batches[first_open]) == at_once:
            first_open += 1
    return batches


def _most_pressing_first(hosts: Mapping[str, Sequence[str]], room: Mapping[str, int]) -> list[str]:
    """By the batches that a host's fullest domain still needs. Left to the end, such a domain would go alone."""
    left = Counter(domain for own in hosts.values() for domain in own)
    pressure = {}
    for name, own in hosts.items():
        pressure[name] = max((left[domain] / room[domain] for domain in own), default=0)
        left.subtract(own)
    return sorted(hosts, key=lambda name: -pressure[name])
