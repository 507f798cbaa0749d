# SPDX-License-Identifier: GPL-3.0-or-later
"""All that a host is judged by: its facts, its kernel command lines, and its part of the policy."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._errors import MitigationError
from ...module_utils._kernel.boot import BootView, on_line
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._kernel.effects import opened_by
from ...module_utils._trial.self_reset import without_self_reset
from .._model.facts import Facts
from .._model.policy import Audience, Expiry, Policy, PolicyException, Rule
from .selector import selects
from .tokens import covers, heeded, provides

WARNING_DAYS = 30


@dataclass
class Situation:
    facts: Facts
    # The command lines of later boots, where known: next_boot, default and template.
    lines: dict[str, str]
    rules: list[Rule]
    # By name, the rules that may or may not apply, each with the reason.
    undecided: dict[str, str]
    exceptions: list[PolicyException]
    expired: list[PolicyException]
    catalogue: Catalogue

    @cached_property
    def running(self) -> list[str]:
        return heeded(self.running_line)

    @property
    def running_line(self) -> str:
        return without_self_reset(self.facts["kernel"]["cmdline"] or "")

    @cached_property
    def wanted(self) -> list[str]:
        return list(dict.fromkeys(token for rule in self.rules for token in rule["parameters"]))

    @cached_property
    def token_lists(self) -> list[list[str]]:
        lines = dict.fromkeys(self.lines.values())
        return [self.running, *map(heeded, lines), self.running + self.wanted]

    @cached_property
    def tokens(self) -> list[str]:
        return list(dict.fromkeys(token for tokens in self.token_lists for token in tokens))

    @cached_property
    def boots(self) -> list[BootView]:
        """The host as if booted with each line; last, with the policy's parameters added."""
        return [BootView(on_line(self.facts, " ".join(tokens)), self.catalogue) for tokens in self.token_lists]

    def matching(self, pattern: str, tokens: list[str]) -> list[str]:
        return [token for token in tokens if covers(pattern, token, self.catalogue)]

    def displaced_by(self, new: str) -> list[str]:
        catalogue = self.catalogue
        return [old for old in self.tokens if catalogue.displaces(new, old) and not provides(old, new, catalogue)]

    def opened_by(self, token: str) -> list[str]:
        return opened_by(token, self.facts, self.catalogue)

    def could_have(self, flaw: str) -> bool:
        return self.catalogue.concerns(flaw, self.facts["architecture"], self.facts["cpu"]["vendor"])


@dataclass(frozen=True)
class HostPolicy:
    """A policy as it applies to one host on one day."""

    policy: Policy
    host: str
    groups: Sequence[str]
    catalogue: Catalogue
    today: datetime.date | str
    # Whether the host serves real traffic in its trials, which an exception for trials does not allow.
    serves: bool = False

    def addresses(self, entry: Audience) -> bool:
        return self.host in entry["hosts"] or not {"all", *self.groups}.isdisjoint(entry["groups"])

    def situation(self, facts: Facts, lines: dict[str, str], for_trial: bool = False) -> Situation:
        own, for_trial = list(filter(self.addresses, self.policy["exceptions"])), for_trial and not self.serves
        in_force = [one for one in own if self._days_left(one) >= 0 and (for_trial or not one["trials_only"])]
        expired = [one for one in own if self._days_left(one) < 0 and not one["trials_only"]]
        waived = {name for exception in in_force for name in exception["rules"]}
        rules, undecided = [], {}
        for rule in filter(self.addresses, self.policy["rules"]):
            try:
                if "where" not in rule or selects(rule["where"], facts):
                    rules.append(rule)
            except MitigationError as error:
                if rule["name"] in waived:
                    rules.append(rule)
                else:
                    undecided[rule["name"]] = f"Whether the rule '{rule['name']}' applies is unknown. {error}"
        return Situation(facts, lines, rules, undecided, in_force, expired, self.catalogue)

    def expiries(self) -> Iterator[Expiry]:
        for exception in filter(self.addresses, self.policy["exceptions"]):
            days = self._days_left(exception)
            yield {
                "subject": ", ".join(exception["allow"] + exception["rules"]),
                "approved_by": exception["approved_by"],
                "expires": exception["expires"],
                "state": "expired" if days < 0 else "expiring" if days <= WARNING_DAYS else "in_force",
            }

    def expiry_warnings(self) -> Iterator[str]:
        for one in self.expiries():
            if one["state"] != "in_force":
                date = one["expires"]
                when = f"expired on {date} and no longer applies" if one["state"] == "expired" else f"expires on {date}"
                approval = f"The exception for {one['subject']}, approved by {one['approved_by']}"
                yield f"{approval}, {when}. Renew or remove it."

    def _days_left(self, exception: PolicyException) -> int:
        today = datetime.date.fromisoformat(str(self.today)[:10])
        return (datetime.date.fromisoformat(exception["expires"]) - today).days
