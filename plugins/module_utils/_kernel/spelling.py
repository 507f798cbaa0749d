# SPDX-License-Identifier: GPL-3.0-or-later
"""Telling a misspelt mitigation parameter from an unrelated one."""

import re
from typing import Iterable, Optional

# Real parameters that are one slip away from one of ours.
_LOOKALIKES = "pci psi sti tsc tdx md nosmp nosmap nosmep nopat nopci smt kfi ssb nobt mtd"
SHORT_NAME = 4
_LONG_NAME = 10


def as_typed(value: object) -> str:
    """Undo YAML's reading of an unquoted `off` or `on`, which JSON and Jinja then spell as words."""
    return {"false": "off", "true": "on"}.get(str(value).lower(), str(value))


def squeeze(word: str) -> str:
    """A name without its case and punctuation, so that `Spectre-V2` finds `spectre_v2`."""
    return re.sub(r"[^a-z0-9]", "", word.lower())


def intended_name(name: str, known: Iterable[str]) -> Optional[str]:
    """The known name that this one is a slip of the fingers away from."""
    if name in _LOOKALIKES.split():
        return None
    typed = squeeze(name)
    slips, closest = min((_slips(typed, squeeze(candidate)), candidate) for candidate in known)
    return closest if slips <= (2 if len(closest) >= _LONG_NAME else 1) else None


def _slips(one: str, other: str) -> int:
    """Letters added, dropped, changed or swapped; any number above two is as good as another."""
    if abs(len(one) - len(other)) > 2:
        return 3
    rows = [list(range(len(other) + 1))]
    for i, letter in enumerate(one, 1):
        row = [i]
        for j, wanted in enumerate(other, 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != wanted))
            if i > 1 and j > 1 and letter == other[j - 2] and one[i - 2] == wanted:
                cost = min(cost, rows[-2][j - 2] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]
