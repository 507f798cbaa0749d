# SPDX-License-Identifier: GPL-3.0-or-later
"""The hosts behind a count. The page makes each selection a filter with an address; other formats print the text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...wording import count, listing

Facet = Literal[
    "group",
    "cohort",
    "status",
    "exposure",
    "cve",
    "flaw",
    "unknown",
    "policy",
    "finding",
    "rule",
    "todo",
    "remedy",
    "readiness",
    "cpu",
    "kernel",
    "microcode",
    "fix",
    "left",
    "note",
    "list",
]


class Selection(NamedTuple):
    facet: Facet
    value: str
    hosts: Sequence[str]
    label: str = ""
    """If it reads better than the value."""
    words: Sequence[str] = ()
    """What finds it in the search box."""
    is_trait: bool = True
    """Whether it is said of each of its hosts. "Exposed" is not, since "vulnerable" and "partial" say more."""
    caution: str = ""
    doubt: Selection | None = None
    """The hosts that may belong here, but do not say."""


class Cell(str):
    """A table's text, which the page shows on two lines and links to its hosts."""

    head: str
    detail: str
    selection: Selection | None

    def __new__(cls, head: str, detail: str = "", selection: Selection | None = None) -> Cell:
        cell = super().__new__(cls, f"{head} ({detail})" if head and detail else head or detail)
        cell.head, cell.detail, cell.selection = head, detail, selection
        return cell


def listed(what: str, hosts: Sequence[str]) -> Selection:
    """Hosts that only one place of the report speaks of."""
    return Selection("list", what, hosts, is_trait=False)


def noted(what: str, hosts: Sequence[str]) -> Selection:
    """Hosts whose own details say this too."""
    return Selection("note", what, hosts)


def named(selection: Selection, detail: str = "") -> Cell:
    names = selection.hosts
    if len(names) <= 4:
        return Cell(listing(names), detail, selection)
    return Cell(count(len(names), "host"), detail or f"{', '.join(names[:2])}, …", selection)


def counted(selection: Selection) -> Cell:
    return Cell(f"{len(selection.hosts):,}", "", selection) if selection.hosts else Cell("")
