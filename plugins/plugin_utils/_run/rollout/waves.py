# SPDX-License-Identifier: GPL-3.0-or-later
"""The batches of each wave. Ansible fixes them when the wave's play starts; `admit` has the last word on each host."""

import itertools
import time
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

from ..._model.rollout import Outage, Rollout, Wave
from .. import plan_text
from ..run import Run
from ..scratch import Scratch
from .domains import pack

CANARY_WAVES: tuple[Wave, ...] = ("first", "first_again")
# These bring hosts back, so neither a stop nor the deadline holds them up.
HOMEWARD_WAVES: tuple[Wave, ...] = ("unfinished", "revert")


def batches_of(scratch: Scratch, wave: Wave) -> list[list[str]]:
    if wave == "together":
        return [hosts] if scratch.is_rolling.has() and (hosts := scratch.together.find()) else []
    # There is no rollout when Ansible only lists or checks the plays.
    return Waves(scratch).batches(wave) if scratch.is_rolling.has() else []


def why_waiting(scratch: Scratch) -> dict[str, str]:
    """The hosts that the run has not come to, each with the reason."""
    if not scratch.is_rolling.has():
        return {}
    waves, run = Waves(scratch), Run(**scratch.run.get())
    common = run.stop_reason()
    if not common and run.deadline is not None and scratch.is_late.has():
        passed = time.time() >= run.deadline
        common = "The maintenance deadline passed." if passed else "It could not be back in service by the deadline."
    common = common or "No host like it has got through as a canary."
    return {name: waves.why_blocked(name) or common for name in waves.waiting() if not scratch.refused.has(name)}


class Waves:
    """The rollout as it stands at one moment."""

    def __init__(self, scratch: Scratch, rollout: Rollout | None = None) -> None:
        self.scratch = scratch
        self.rollout = rollout or scratch.rollout.get()
        self.parts = self.rollout["parts"]

    @cached_property
    def outages(self) -> list[Outage]:
        return self.scratch.out.all()

    @cached_property
    def room(self) -> dict[str, int]:
        """How many more hosts of each domain may go out of service."""
        out = Counter(domain for outage in self.outages for domain in outage["domains"])
        return {domain: limit - out[domain] for domain, limit in self.rollout["limits"].items()}

    def once_back(self, names: Collection[str]) -> "Waves":
        """The same, with these hosts in service again."""
        later = Waves(self.scratch, self.rollout)
        later.outages = [outage for outage in self.outages if outage["host"] not in names]
        return later

    def full_domains(self, domains: Iterable[str]) -> list[str]:
        return [domain for domain in domains if self.room[domain] <= 0]

    def why_blocked(self, name: str) -> str | None:
        if self.parts[name]["unfinished"] or not (full := self.full_domains(self.parts[name]["domains"])):
            return None
        out = [outage["host"] for outage in self.outages if full[0] in outage["domains"]]
        return f"Its failure domain {full[0]} can spare no host, with {plan_text.names(out)} out of service."

    def is_cleared(self, name: str) -> bool:
        """Whether the host needs no canary, or one of its kind has got through."""
        kind = self.parts[name]["kind"]
        return kind is None or self.scratch.cleared.has(kind)

    def waiting(self) -> list[str]:
        """The hosts that are still to be tried, or tried again."""
        return [name for name in self.parts if not self.scratch.started.has(name)]

    def pack(self, names: Iterable[str], room: dict[str, int] | None = None) -> list[list[str]]:
        domains = {name: self.parts[name]["domains"] for name in names}
        return pack(domains, room or self.room, self.rollout["at_once"])

    def batches(self, wave: Wave) -> list[list[str]]:
        scratch = self.scratch
        if wave == "unfinished":
            # Waiting for room would keep them out for ever. Some may be serving, so a domain's still go in turn.
            return self.pack((name for name, part in self.parts.items() if part["unfinished"]), self.rollout["limits"])
        if wave in ("soak", "canaries"):
            is_due = wave == "canaries" or (self.rollout["soak_seconds"] and self.waiting())
            return [canaries] if is_due and (canaries := scratch.to_soak.all()) else []
        if wave == "revert":
            return self.pack(scratch.to_revert.all())
        if Run(**scratch.run.get()).stop_reason():
            return []
        again = wave in ("first_again", "rest_again")
        waiting = [name for name in self.waiting() if again or not scratch.refused.has(name)]
        return (
            self._canary_batches(set(waiting)) if wave in CANARY_WAVES else self.pack(filter(self.is_cleared, waiting))
        )

    def _canary_batches(self, waiting: set[str]) -> list[list[str]]:
        """The canaries, and after them one stand-in of each kind at a time, most of whom will not be needed."""
        canaries = [name for name in self.rollout["canaries"] if name in waiting and self.is_wanted_as_canary(name)]
        stand_ins = (
            [name for name in names if name in waiting and not self.is_cleared(name)]
            for names in self.rollout["stand_ins"].values()
        )
        turns = [canaries, *(filter(None, names) for names in itertools.zip_longest(*stand_ins))]
        return [batch for names in turns for batch in self.pack(names)]

    def is_wanted_as_canary(self, name: str) -> bool:
        return self.scratch.canary.has(name) or not self.is_cleared(name)
