# SPDX-License-Identifier: GPL-3.0-or-later
"""The one error that users see, and help for wording it."""

import difflib
from typing import Iterable, Sequence


class MitigationError(Exception):
    """Something the operator can act on. The message names the cause and the remedy."""


class Refusal(MitigationError):
    """The host cannot do this safely. Nothing was written, so the rest of the fleet can go on."""


class Occupied(Refusal):
    """Other people's work is in the way of a reboot."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with its leading space, that names the closest choice; empty when none is close."""
    closest = difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0.7)
    return f" Did you mean '{closest[0]}'?" if closest else ""


def first_names(names: Sequence[str], most: int) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
