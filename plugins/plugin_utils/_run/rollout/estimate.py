# SPDX-License-Identifier: GPL-3.0-or-later
"""How long hosts will be out of service: by assumption at first, and then by what the run has seen."""

import datetime
import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..._model.records import ArrivedRecord, ClaimedRecord, Record, of_kind
from ..._model.rollout import Pace, Work
from ..batches.boot_history import boots_in
from ..batches.sequence import BootSequence
from ..context import HostContext

# A server spends minutes in its firmware, and a guest does not.
_GUEST_REBOOT_SECONDS = 120
_SERVER_REBOOT_SECONDS = 480
_KEXEC_SECONDS = 60


def reboot_seconds(host: HostContext) -> int:
    usual = _GUEST_REBOOT_SECONDS if host.survey["facts"]["virtual"]["guest"] else _SERVER_REBOOT_SECONDS
    return host.settings["reboot_seconds"] or usual


def work_of(sequence: BootSequence, reboots: int) -> Work:
    """A host that is spared some reboots is spared the first ones."""
    facts, method = sequence.host.survey["facts"], sequence.boot_method()
    guest = facts["virtual"]["guest"]
    whole = reboot_seconds(sequence.host)
    trial = min(whole, _KEXEC_SECONDS) if method == "kexec" else whole
    boots = sequence.remaining()[-reboots:] if reboots and sequence.interrupts_service() else []
    return {
        "reboots": [(boot["purpose"], trial if boot.get("line") else whole) for boot in boots],
        "pace": json.dumps([whole, method, guest, facts["cpu"]["model_name"]]),
        "jobs_seconds": sequence.expected_jobs_seconds(),
    }


@dataclass
class Estimate:
    forks: int
    seen: dict[str, Pace]

    def seconds(self, batch: Sequence[Work], share_of_overhead: float = 1) -> float:
        """The hosts of a batch make each boot together, and return to service together."""
        turns = itertools.zip_longest(*map(self.reboot_times, batch), fillvalue=0)
        others = (work["jobs_seconds"] + share_of_overhead * self._overhead(work) for work in batch)
        return self.rounds(len(batch)) * sum(map(max, turns)) + max(others, default=0)

    def rounds(self, hosts: int) -> int:
        """Ansible waits for only as many reboots at a time as it has forks."""
        return math.ceil(hosts / self.forks)

    def reboot_times(self, work: Work) -> list[float]:
        """Quick reboots of other hardware say nothing of this host's, but slow ones are a warning."""
        if pace := self.seen.get(work["pace"]):
            return [pace["reboots"].get(purpose, max(pace["reboots"].values())) for purpose, __ in work["reboots"]]
        elsewhere = max((seconds for pace in self.seen.values() for seconds in pace["reboots"].values()), default=0)
        return [max(assumed, elsewhere) for __, assumed in work["reboots"]]

    def _overhead(self, work: Work) -> float:
        paces = [self.seen[work["pace"]]] if work["pace"] in self.seen else self.seen.values()
        return max((pace["overhead"] for pace in paces), default=0) if work["reboots"] else 0

    def learn(self, work: Work, records: list[Record], batch_size: int) -> None:
        """From a host's records, from its claim to its release."""
        reboots = [
            (arrived["purpose"], _seconds_between(boot.answer, arrived))
            for boot in boots_in(records)
            for arrived in of_kind(boot.sequel, ArrivedRecord)
            if boot.answer and boot.answer["reboot"]
        ]
        if not reboots:
            return
        pace = self.seen.setdefault(work["pace"], {"reboots": {}, "overhead": 0})
        for purpose, seconds in reboots:
            pace["reboots"][purpose] = max(pace["reboots"].get(purpose, 0), seconds)
        whole = _seconds_between(of_kind(records, ClaimedRecord)[0], records[-1])
        overhead = whole - self.rounds(batch_size) * sum(seconds for __, seconds in reboots) - work["jobs_seconds"]
        pace["overhead"] = max(pace["overhead"], overhead)


def _seconds_between(earlier: Record, later: Record) -> float:
    start, end = (datetime.datetime.strptime(str(one["time"]), "%Y-%m-%dT%H:%M:%S%z") for one in (earlier, later))
    return (end - start).total_seconds()
