# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's records, told boot by boot: what was asked for, what the host answered, and what followed."""

from dataclasses import dataclass, field

from ..._model.records import ArmedRecord, AskedBoot, FailureRecord, Record, of_kind

# The host raises these before it changes anything.
_HARMLESS = ("Refusal", "Occupied", "RebootedUnasked")


@dataclass
class BootHistory:
    asked: AskedBoot
    answer: ArmedRecord | None = None
    sequel: list[Record] = field(default_factory=list)

    def was_refused(self) -> bool:
        failures = of_kind(self.sequel, FailureRecord)
        return not self.answer and bool(failures) and failures[0]["error_kind"] in _HARMLESS

    def may_have_rebooted(self) -> bool:
        """A lost answer leaves it open."""
        if self.answer:
            return self.answer["reboot"]
        return bool(self.asked.get("line") or self.asked.get("reboot")) and not self.was_refused()


def boots_in(records: list[Record]) -> list[BootHistory]:
    boots: list[BootHistory] = []
    for record in records:
        if record["kind"] == "asked":
            boots.append(BootHistory(record["boot"]))
        elif boots and record["kind"] == "armed":
            boots[-1].answer = record
        elif boots:
            boots[-1].sequel.append(record)
    return boots
