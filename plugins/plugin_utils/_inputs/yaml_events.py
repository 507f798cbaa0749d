# SPDX-License-Identifier: GPL-3.0-or-later
"""YAML straight from the parser's events. PyYAML's tree of nodes takes seconds and over 100 MB for a file of 1 MiB."""

import itertools
from collections.abc import Iterator
from typing import Any

import yaml

from ...module_utils._errors import MitigationError

_MOST_VALUES = 200_000
_MOST_CHARACTERS = 8_000_000
_MOST_LEVELS = 100
TOO_DEEP = f"is nested deeper than the limit of {_MOST_LEVELS} levels. Flatten it."
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = (None, "!", *(_TAG + name for name in ("str", "bool", "int", "float", "timestamp", "value")))
_NULLS = ("", "~", "null", "Null", "NULL")


def require_within_limits(events: Iterator[yaml.Event], what: str) -> None:
    """Each alias counts as all that it stands for: a few can stand for billions of values, or for a loop."""
    values = characters = 0
    # The values, characters and levels that an anchor stands for.
    anchored: dict[str | None, tuple[int, int, int]] = {}
    # For each list or mapping that is open: its anchor and the counts before it, and the levels found inside it.
    unfinished: list[tuple[str | None, int, int]] = []
    inner_levels = [0]
    for event in events:
        if isinstance(event, yaml.ScalarEvent):
            values, characters = values + 1, characters + len(event.value)
            anchored[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, values, characters))
            inner_levels.append(0)
            values += 1
            anchored[event.anchor] = (_MOST_VALUES, 0, 0)  # An alias inside it would be a loop.
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, values_before, characters_before), levels = unfinished.pop(), inner_levels.pop() + 1
            anchored[anchor] = (values - values_before, characters - characters_before, levels)
            inner_levels[-1] = max(inner_levels[-1], levels)
        elif isinstance(event, yaml.AliasEvent):
            more_values, more_characters, levels = anchored.get(event.anchor, (1, 0, 0))
            values, characters = values + more_values, characters + more_characters
            inner_levels[-1] = max(inner_levels[-1], levels)
        if len(unfinished) + inner_levels[-1] > _MOST_LEVELS:
            raise MitigationError(f"{what} {TOO_DEEP}")
        if values > _MOST_VALUES or characters > _MOST_CHARACTERS:
            raise MitigationError(
                f"{what} holds more than the limit of {_MOST_VALUES:,} keys and values or {_MOST_CHARACTERS:,} "
                "characters, counting its aliases. Shorten it."
            )


def build_documents(events: Iterator[yaml.Event]) -> list[Any]:
    """Leaves `off`, `0x10` and `2027-06-30` as the text that was typed, and refuses a key given twice."""
    return [_build(next(events), events, {}) for event in events if isinstance(event, yaml.DocumentStartEvent)]


def _build(event: Any, events: Iterator[yaml.Event], anchored: dict[str, Any]) -> Any:
    """The value that begins with this event."""
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchored:
            raise _invalid(event, f"no &{event.anchor} comes before *{event.anchor}")
        return anchored[str(event.anchor)]
    value: Any
    if isinstance(event, yaml.ScalarEvent) and event.tag in _TEXT_TAGS:
        value = None if event.implicit[0] and event.value in _NULLS else event.value
    elif isinstance(event, yaml.ScalarEvent) and event.tag == _TAG + "null":
        value = None
    elif isinstance(event, yaml.SequenceStartEvent) and event.tag in (None, "!", _TAG + "seq"):
        value = [_build(item, events, anchored) for item in _until_end(events)]
    elif isinstance(event, yaml.MappingStartEvent) and event.tag in (None, "!", _TAG + "map"):
        value = _build_mapping(events, anchored)
    else:
        raise _invalid(event, f"the tag {event.tag} cannot be used here")
    if event.anchor:
        anchored[event.anchor] = value
    return value


def _build_mapping(events: Iterator[yaml.Event], anchored: dict[str, Any]) -> dict[Any, Any]:
    own: dict[Any, Any] = {}
    merged: dict[Any, Any] = {}
    for event in _until_end(events):
        key, value = _build(event, events, anchored), _build(next(events), events, anchored)
        if isinstance(key, dict | list):
            raise _invalid(event, "a list or mapping stands where a key should; put text with {{ in quotes")
        if key == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
            for other in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise _invalid(event, "<< takes a mapping or a list of mappings")
                merged |= other
        elif key in own:
            raise _invalid(event, f"'{key}' is given twice")
        else:
            own[key] = value
    return merged | own


def _until_end(events: Iterator[yaml.Event]) -> Iterator[yaml.Event]:
    return itertools.takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), events)


def _invalid(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
