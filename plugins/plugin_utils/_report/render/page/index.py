# SPDX-License-Identifier: GPL-3.0-or-later
"""Every selection of hosts that a page links to or filters by. scripts/fleet.js reads it."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import quote

from ...wording import printable
from ..findings.selections import Facet, Selection

_LONGEST_VALUE = 160

# In the order of the menus and of a host's details. A word that several facets know belongs to the first.
TITLES: dict[Facet, str] = {
    "group": "Group",
    "cohort": "Cohort",
    "status": "Status",
    "left": "Left",
    "exposure": "Exposure",
    "cve": "CVE asked",
    "flaw": "Exposed to",
    "unknown": "Unknown for",
    "policy": "Policy",
    "finding": "Finding",
    "rule": "Fails rule",
    "todo": "To do",
    "remedy": "Any remedy",
    "readiness": "Readiness",
    "cpu": "CPU",
    "kernel": "Kernel",
    "microcode": "Microcode",
    "fix": "Microcode lacks",
    "note": "Notes",
    "list": "Hosts",
}


class _Entry(NamedTuple):
    selection: Selection
    members: int
    """A place among the sets of hosts."""


class HostIndex:
    def __init__(self, names: Iterable[str]) -> None:
        self._places = {name: place for place, name in enumerate(names)}
        # Many selections are of the same hosts.
        self._sets: dict[frozenset[str], int] = {}
        self._entries: dict[tuple[Facet, str], _Entry] = {}
        self._values: dict[tuple[Facet, str, int], str] = {}
        self._uses: dict[tuple[Facet, str], int] = {}

    def add(self, selection: Selection) -> str:
        """Returns its value in addresses. That is numbered if other hosts have it already, so no link misleads."""
        members = self._sets.setdefault(frozenset(selection.hosts), len(self._sets))
        facet, label = selection.facet, selection.label or selection.value
        if (facet, label, members) not in self._values:
            value = wanted = printable(selection.value)[:_LONGEST_VALUE]
            while (facet, value) in self._entries:
                self._uses[facet, wanted] = self._uses.get((facet, wanted), 1) + 1
                value = f"{wanted} ({self._uses[facet, wanted]})"
            self._entries[facet, value] = _Entry(selection, members)
            self._values[facet, label, members] = value
        return self._values[facet, label, members]

    def link(self, selection: Selection) -> str:
        if len(selection.hosts) == 1 and selection.facet == "list":
            return f"#hosts?host={quote(printable(selection.hosts[0]), safe='')}"
        return f"#hosts?{selection.facet}={quote(self.add(selection), safe=':')}"

    def data(self) -> dict[str, object]:
        facets: dict[Facet, list[dict[str, object]]] = {facet: [] for facet in TITLES}
        for (facet, value), (selection, members) in list(self._entries.items()):
            doubt = selection.doubt
            extras = {
                "label": (label := printable(selection.label or selection.value)) != value and label,
                "words": [printable(word) for word in selection.words],
                "isTrait": selection.is_trait,
                "caution": printable(selection.caution),
                "doubt": doubt and [doubt.facet, self.add(doubt)],
            }
            facets[facet].append(
                {"value": value, "members": members} | {key: one for key, one in extras.items() if one}
            )
        return {
            "names": [printable(name) for name in self._places],
            "sets": [sorted(map(self._places.__getitem__, hosts)) for hosts in self._sets],
            "facets": [{"key": facet, "title": TITLES[facet], "selections": own} for facet, own in facets.items()],
        }
