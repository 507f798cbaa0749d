# SPDX-License-Identifier: GPL-3.0-or-later
"""The order in which a crossover's hosts go home, and how far that may go past the limits."""

from collections import Counter
from dataclasses import dataclass

from ..._model.crossover import Course
from ..context import HostContext
from ..rollout.waves import Waves
from . import timing
from .sequence import CrossoverSequence

# A drain that was refused may pass once the others are home.
TRIES = 2


def is_lost(host: HostContext) -> bool:
    """Whether it has not been seen since it last failed to answer."""
    signs = [one for one in host.history.of_attempt if one["kind"] in ("failure", "arrived")]
    return any(one.get("status") == "unreachable" for one in signs[-1:])


def _is_drained(host: HostContext) -> bool:
    return "drained" in host.history.left


@dataclass
class Homeward:
    everyone: list[HostContext]
    held: list[HostContext]
    course: Course
    # Its room leaves out the hosts that are held.
    waves: Waves

    def needs_moving(self, host: HostContext) -> bool:
        sequence = CrossoverSequence(host)
        if sequence.lost_lock() or self._tries(host) >= (1 if is_lost(host) else TRIES):
            return False
        return not sequence.is_home() or _is_drained(host)

    def take_batch(self, hosts: list[HostContext]) -> list[HostContext]:
        """Hosts that are out of service go first, since they take room; and last, those that may hold the rest up."""
        ranks = {
            host.name: (is_lost(host), self._tries(host), not _is_drained(host))
            for host in hosts
            if self.needs_moving(host) and (_is_drained(host) or not self._has_too_many_stuck(host))
        }
        if not ranks:
            return []
        going = [host for host in hosts if ranks.get(host.name) == min(ranks.values())]
        going.sort(key=lambda host: host.name != self.course["culprit"])
        out = [host for host in self.everyone if host not in going and (is_lost(host) or _is_drained(host))]
        held_out = Counter(domain for host in out if host in self.held for domain in host.domain_names)
        # With no room at all, one at a time is still better than their timers, which cannot drain.
        room = {domain: max(1, spare - held_out[domain]) for domain, spare in self.waves.room.items()}
        batch = timing.batches(going, room, max(1, self.waves.rollout["at_once"] - len(out)))[0]
        self.course["tries"] |= {host.name: self._tries(host) + 1 for host in batch}
        return batch

    def _tries(self, host: HostContext) -> int:
        return self.course["tries"].get(host.name, 0)

    def _has_too_many_stuck(self, host: HostContext) -> bool:
        """Once the one past a limit has not come back either, the way home would take the whole tier out."""
        stuck = [one for one in self.everyone if self._tries(one) and _is_drained(one) and not is_lost(one)]
        by_domain, rollout = Counter(domain for one in stuck for domain in one.domain_names), self.waves.rollout
        is_past = any(by_domain[domain] > rollout["limits"][domain] for domain in host.domain_names)
        return is_past or len(stuck) > rollout["at_once"]
