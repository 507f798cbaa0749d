# SPDX-License-Identifier: GPL-3.0-or-later
"""What a study, or one of its profiles, requires of a host's facts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...module_utils._errors import MitigationError, did_you_mean

_TESTS = ("is", "is_not", "has", "lacks")
_FACTS = ("architecture", "cpu", "kernel", "microcode", "smt", "virtual", "vulnerabilities")
_BOOLEANS = {"true": "on", "yes": "on", "false": "off", "no": "off"}


def check_keys(mapping: Any, allowed: Iterable[str], where: str) -> dict[str, Any]:
    if not isinstance(mapping, dict):
        raise MitigationError(f"{where} must be a mapping with the keys {', '.join(allowed)}.")
    for key in mapping:
        if key not in allowed:
            advice = did_you_mean(str(key), allowed) or f" The keys are {', '.join(allowed)}."
            raise MitigationError(f"{where} has the unknown key '{key}'.{advice}")
    return mapping


def check_conditions(conditions: Any, where: str) -> list[dict[str, str]]:
    where = f"{where}: 'requires'"
    listed = conditions if isinstance(conditions, list) else [conditions] if conditions else []
    for condition in listed:
        check_keys(condition, ("fact", *_TESTS, "otherwise"), f"{where}: each entry")
        has_one_test = sum(test in condition for test in _TESTS) == 1
        if not has_one_test or len(condition) != 3 or not all(isinstance(text, str) for text in condition.values()):
            raise MitigationError(
                f"{where}: each entry needs 'fact', 'otherwise' and one of {', '.join(_TESTS)}, as text."
            )
        path = condition["fact"].split(".")
        if path[0] not in _FACTS or not all(map(str.isidentifier, path)):
            raise MitigationError(f"{where}: there is no fact '{condition['fact']}'. Start with {', '.join(_FACTS)}.")
    return listed


def unmet(conditions: list[dict[str, str]], facts: dict[str, Any]) -> str | None:
    """The reason given by the first condition that does not hold."""
    return next((condition["otherwise"] for condition in conditions if not _holds(condition, facts)), None)


def _holds(condition: dict[str, str], facts: dict[str, Any]) -> bool:
    value: Any = facts
    for key in condition["fact"].split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if "is" in condition or "is_not" in condition:
        equal = _word(value) == _word(condition.get("is", condition.get("is_not")))
        return equal == ("is" in condition)
    found = condition.get("has", condition.get("lacks", "")) in (value if isinstance(value, list | str) else ())
    return found == ("has" in condition)


def _word(value: Any) -> str:
    word = str(value).lower()
    return _BOOLEANS.get(word, word)
