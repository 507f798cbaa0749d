# SPDX-License-Identifier: GPL-3.0-or-later
"""How much a policy may hold, so that even the largest is read or refused at once."""

import re
from collections.abc import Iterable, Mapping

from ....module_utils._errors import MitigationError
from ..._inputs.files import YAML_LIMIT

MOST_ENTRIES = 2000
_MOST_VALUES = 100_000
_MOST_WORDS_IN_A_CLAUSE = 100
_LONGEST_CLAUSE = 10_000
_MOST_WORDS = 2500
_MOST_SELECTOR_CHARACTERS = 100_000


def check_size(document: object) -> None:
    """A policy that comes as a variable has passed no file's limit."""
    pending, count, characters = [document], 1, 0
    while pending:
        value = pending.pop()
        inner = [*value, *value.values()] if isinstance(value, Mapping) else value
        if isinstance(inner, list | tuple):
            count += len(inner)
            pending += inner
        elif isinstance(value, str):
            characters += len(value)
        if count > _MOST_VALUES or characters > YAML_LIMIT:
            raise MitigationError(
                f"It holds more than the limit of {_MOST_VALUES:,} keys and values or {YAML_LIMIT >> 20} MiB of text. "
                "Use groups to need fewer."
            )


def check_clauses(entries: Iterable[object]) -> None:
    """Looking a word up in the catalogue is slow, so they are counted first. A repeated clause is read only once."""
    clauses = {
        (key, repr(entry[key])): entry[key]
        for entry in entries
        for key in ("parameters", "forbid", "require", "allow", "where")
        if isinstance(entry, Mapping) and key in entry
    }
    words = selector_characters = 0
    for (key, text), value in clauses.items():
        if key == "where":
            selector_characters += len(str(value))
        elif len(text) <= _LONGEST_CLAUSE and (count := _words_in(value)) <= _MOST_WORDS_IN_A_CLAUSE:
            words += count
        else:
            raise MitigationError(
                f"'{key}: {text[:40]}...' has more than the limit of {_MOST_WORDS_IN_A_CLAUSE} words or "
                f"{_LONGEST_CLAUSE:,} characters. Split it in two."
            )
    if words > _MOST_WORDS or selector_characters > _MOST_SELECTOR_CHARACTERS:
        raise MitigationError(
            f"Its different clauses hold more than the limit of {_MOST_WORDS:,} words, or its selectors more than "
            f"{_MOST_SELECTOR_CHARACTERS:,} characters. Use groups to need fewer."
        )


def _words_in(value: object) -> int:
    """Of a string, a mapping, or a list of either. What lies deeper is never looked up in the catalogue."""
    items = value if isinstance(value, list | tuple) else [value]
    texts = [text for item in items for text in ([*item, *item.values()] if isinstance(item, Mapping) else [item])]
    return sum(len(re.findall(r"[^\s,]+", text)) for text in texts if isinstance(text, str))
