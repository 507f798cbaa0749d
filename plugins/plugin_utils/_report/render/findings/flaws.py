# SPDX-License-Identifier: GPL-3.0-or-later
"""Who is exposed to what, whether the kernel reports the flaw or an advisory does."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from .....module_utils._kernel.lookup import Lookup
from ...._model.facts import State
from ...._model.report import CveHosts, Protection, Report
from ...model import collected
from .selections import Selection, listed

_SHARED_STATUS = (
    "This goes by the state of {title} as a whole, which stands for several CVEs. "
    "For the answer to one of them, build the report with mitigation_cve."
)


class Flaw(NamedTuple):
    name: str
    title: str
    cves: list[str]
    other_names: list[str]
    hosts: dict[State, list[str]]
    unlisted: list[str]
    """Hosts with no status file for it, whose kind of CPU the catalogue does not expect to have it."""

    def having(self, *states: State) -> list[str]:
        return list(itertools.chain(*(self.hosts.get(state, ()) for state in states)))

    @property
    def also_called(self) -> str:
        return ", ".join([*self.other_names[:4], *self.cves])

    def exposed(self) -> Selection:
        words = (self.name, self.title, *self.other_names, *self.cves)
        caution = _SHARED_STATUS.format(title=self.title) if len(self.cves) > 1 else ""
        hosts = self.having("vulnerable", "partial")
        return Selection("flaw", self.name, hosts, self.title, words, caution=caution, doubt=self.unknown())

    def unknown(self) -> Selection:
        return Selection("unknown", self.name, self.having("unknown", "unreported"), self.title)

    def in_state(self, state: State) -> Selection:
        return listed(f"{self.title}: {state.replace('_', ' ')}", self.having(state))


class Standing(NamedTuple):
    """Each host is in one of the last four, by its worst state."""

    exposed: Selection
    vulnerable: Selection
    partial: Selection
    unknown: Selection
    safe: Selection


class CveSelections(NamedTuple):
    exposed: Selection
    unknown: Selection
    safe: Selection


def every_flaw(report: Report) -> list[Flaw]:
    """The worst first. A host that was not read, or that has no status files, is unknown for each."""
    exposure, catalogue = report["exposure"], Lookup()
    groups, everyone, silent = exposure["groups"], set(report["hosts"]), _silent_hosts(report)

    def flaw(entry: Protection, states: Iterable[tuple[State, list[str]]], is_advisory: bool) -> Flaw:
        hosts = {state: list(itertools.chain(*lists)) for state, lists in collected(states).items()}
        others = everyone.difference(*hosts.values())
        hosts.setdefault("unknown", []).extend(others & silent)
        # An advisory leaves out the hosts whose kind of CPU it is not about.
        hosts.setdefault("not_affected", []).extend(others - silent if is_advisory else ())
        known = catalogue.vulnerabilities.get(entry["name"]) or catalogue.advisories.get(entry["name"])
        names, unlisted = list(known.names) if known else [], [] if is_advisory else list(others - silent)
        return Flaw(entry["name"], entry["title"], entry["cves"], names, hosts, unlisted)

    flaws = []
    for one in exposure["vulnerabilities"]:
        found = [(group["states"][one["name"]], group["hosts"]) for group in groups if one["name"] in group["states"]]
        flaws.append(flaw(one, found, is_advisory=False))
    for advisory in exposure["advisories"]:
        found = [(finding["state"], finding["hosts"]) for finding in advisory["findings"]]
        flaws.append(flaw(advisory, found, is_advisory=True))
    ranks: tuple[tuple[State, ...], ...] = (("vulnerable",), ("partial",), ("unknown", "unreported"), ("mitigated",))
    return sorted(flaws, key=lambda one: [-len(one.having(*states)) for states in ranks])


def _silent_hosts(report: Report) -> set[str]:
    return set(report["hosts"]).difference(*(one["hosts"] for one in report["exposure"]["groups"] if one["states"]))


def standing(report: Report, flaws: list[Flaw]) -> Standing:
    def hosts(*states: State) -> set[str]:
        return {host for flaw in flaws for host in flaw.having(*states)}

    def selection(value: str, label: str, names: set[str]) -> Selection:
        return Selection("exposure", value, sorted(names), label, (value, label))

    vulnerable = hosts("vulnerable")
    exposed = vulnerable | hosts("partial")
    unsure = hosts("unknown", "unreported").union(_silent_hosts(report)) - exposed
    unknown = selection("unknown", "unknown", unsure)
    return Standing(
        selection("exposed", "exposed", exposed)._replace(is_trait=False, doubt=unknown),
        selection("vulnerable", "vulnerable", vulnerable),
        selection("partial", "partly mitigated", exposed - vulnerable),
        unknown,
        selection("safe", "safe", set(report["hosts"]) - exposed - unsure),
    )


def of_cve(cve: CveHosts) -> CveSelections:
    def selection(answer: str, hosts: list[str]) -> Selection:
        return Selection("cve", f"{cve['id']}:{answer}", hosts, f"{cve['id']}: {answer}")

    unknown = selection("unknown", cve["unknown"])
    exposed = selection("exposed", cve["exposed"])._replace(words=[cve["id"]], doubt=unknown)
    return CveSelections(exposed, unknown, selection("safe", cve["safe"]))
