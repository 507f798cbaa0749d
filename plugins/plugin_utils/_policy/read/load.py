# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading a policy: everything that can be wrong with it is found here, before any host is touched."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar, cast

from ....module_utils._cmdline import name_of
from ....module_utils._convert import boolean, mapping, place, shown
from ....module_utils._errors import MitigationError
from ....module_utils._kernel.catalogue import Catalogue
from ..._inputs import values
from ..._inputs.files import COLLECTION, load_document
from ..._model.policy import Policy, PolicyException, Rule
from ..selector import checked_selector
from ..tokens import covers
from . import clauses
from .limits import MOST_ENTRIES, check_clauses, check_size

_Clause = TypeVar("_Clause")
_Seen = dict[tuple[str, str], object]

POLICY_KEYS = ("rules", "exceptions", "name", "description")
RULE_KEYS = (
    "name",
    "forbid",
    "require",
    "parameters",
    "smt",
    "microcode",
    "hosts",
    "groups",
    "where",
    "description",
    "ids",
)
EXCEPTION_KEYS = ("hosts", "allow", "reason", "approved_by", "expires", "groups", "rules", "trials_only")

_RULE_MEANINGS = {
    **dict.fromkeys(("when", "if", "match", "select", "selector", "filter"), "where"),
    **dict.fromkeys(("deny", "forbidden", "disallow", "absent", "remove"), "forbid"),
    **dict.fromkeys(("set", "params", "args", "cmdline", "present", "add"), "parameters"),
    **dict.fromkeys(("min_microcode", "minimum_microcode"), "microcode"),
    "nosmt": "smt",
}
_EXCEPTION_MEANINGS = {
    **dict.fromkeys(("approver", "approval", "owner", "ticket"), "approved_by"),
    **dict.fromkeys(("until", "expiry", "expiration", "valid_until"), "expires"),
    **dict.fromkeys(("why", "justification", "comment"), "reason"),
    **dict.fromkeys(("vulnerabilities", "parameters", "cves"), "allow"),
}


def load_policy(value: object, catalogue: Catalogue) -> Policy:
    """From a path, a ready policy's name, YAML text or a mapping. The result is itself a valid policy."""
    path, document = load_document(value, "policy", COLLECTION / "policies")
    where = f"The policy {path or ''}".strip()
    with place(where):
        check_size(document)
        if document is None:
            raise MitigationError("It is empty. Write its rules under 'rules:'.")
        if isinstance(document, list):
            raise MitigationError("Found a list. Put 'rules:' above it.")
        keys = set(document) if isinstance(document, Mapping) else set()
        if "rules" not in keys and keys & {"forbid", "require", "parameters"}:
            raise MitigationError("This is a single rule. Make it an item of a list under 'rules:'.")
        document = mapping(document, POLICY_KEYS)
        if document.get("rules") is None:
            raise MitigationError("It has no rules. List them under 'rules:'. One with only a name demands nothing.")
        title, description = _optional_text(document, "name"), _optional_text(document, "description")
        rule_entries, exception_entries = (_entries(document, key) for key in ("rules", "exceptions"))
        check_clauses(rule_entries + exception_entries)
    seen: _Seen = {}
    rules: dict[str, Rule] = {}
    for number, entry in enumerate(rule_entries, 1):
        name = entry.get("name") if isinstance(entry, Mapping) else None
        with place(f"{where}, rule {number}" + (f" ({shown(name)})" if name else "")):
            rule = _rule(entry, number, seen, catalogue)
            if rules.setdefault(rule["name"], rule) is not rule:
                raise MitigationError("An earlier rule has this name. Give each its own, since findings refer to it.")
    named = {name_of(token) for rule in rules.values() for token in rule["forbid"] + rule["parameters"]}
    exceptions = []
    for number, entry in enumerate(exception_entries, 1):
        with place(f"{where}, exception {number}"):
            exceptions.append(_exception(entry, rules, named, seen, catalogue))
    return {"name": title, "description": description, "rules": list(rules.values()), "exceptions": exceptions}


def _entries(document: Mapping[str, object], key: str) -> list[Any]:
    entries = values.listed(document.get(key))
    if len(entries) > MOST_ENTRIES:
        raise MitigationError(f"It has more than the limit of {MOST_ENTRIES} {key}. Use groups to need fewer.")
    return entries


def _read(entry: Mapping[str, object], key: str, convert: Callable[..., _Clause], *arguments: object) -> _Clause:
    with place(key):
        return convert(entry.get(key), *arguments)


def _once(seen: _Seen, entry: Mapping[str, object], key: str, convert: Callable[..., _Clause], *rest: Any) -> _Clause:
    """Reads each different clause once, however many entries repeat it."""
    clause = key, repr(entry.get(key))
    if clause not in seen:
        seen[clause] = _read(entry, key, convert, *rest)
    return cast(_Clause, seen[clause])


def _optional_text(entry: Mapping[str, object], key: str) -> str:
    return "" if entry.get(key) is None else _read(entry, key, values.sentence)


def _audience(entry: Mapping[str, object]) -> tuple[list[str], list[str]]:
    audience = {key: _read(entry, key, values.names, r"[,;\s]+") for key in ("hosts", "groups")}
    for key, names in audience.items():
        for name in names:
            if re.search(r"[*?\[]|^[!&~]", name) or (key == "groups" and ":" in name):
                raise MitigationError(f"{key}: '{name}' is a pattern. List exact names, or make an inventory group.")
    given = [key for key in audience if key in entry]
    if given and not any(audience.values()):
        raise MitigationError(f"{given[0]}: It is empty. List some, or write 'groups: all' for every host.")
    if not given or "all" in audience["hosts"]:
        return [], ["all"]
    return audience["hosts"], audience["groups"]


def _rule(entry: object, number: int, seen: _Seen, catalogue: Catalogue) -> Rule:
    entry = mapping(entry, RULE_KEYS, _RULE_MEANINGS)
    hosts, groups = _audience(entry)
    rule: Rule = {
        "name": _optional_text(entry, "name") or f"rule {number}",
        "description": _optional_text(entry, "description"),
        "hosts": hosts,
        "groups": groups,
        "parameters": _once(seen, entry, "parameters", clauses.parameters, catalogue),
        "forbid": _once(seen, entry, "forbid", clauses.patterns, catalogue),
        "require": _once(seen, entry, "require", clauses.requirements, catalogue),
        "smt": _read(entry, "smt", clauses.smt),
        "microcode": _read(entry, "microcode", clauses.microcode),
    }
    if ids := _read(entry, "ids", values.names, ","):
        rule["ids"] = ids
    if "where" in entry:
        rule["where"] = _once(seen, entry, "where", checked_selector, catalogue)
    needed = rule["parameters"] + (["nosmt"] if rule["smt"] else [])
    _refuse_overlap(tuple(needed), tuple(rule["forbid"]), catalogue)
    return rule


@lru_cache(maxsize=MOST_ENTRIES)
def _refuse_overlap(needed: tuple[str, ...], forbidden: tuple[str, ...], catalogue: Catalogue) -> None:
    for token in needed:
        for pattern in forbidden:
            if covers(pattern, token, catalogue):
                raise MitigationError(f"It needs {token} and forbids {pattern}. Keep one of the two.")


def _exception(
    entry: object, rules: dict[str, Rule], named: set[str], seen: _Seen, catalogue: Catalogue
) -> PolicyException:
    entry = mapping(entry, EXCEPTION_KEYS, _EXCEPTION_MEANINGS)
    if missing := " and ".join(key for key in ("reason", "approved_by", "expires") if not _optional_text(entry, key)):
        raise MitigationError(f"It lacks {missing}. Every exception needs reason, approved_by and expires.")
    hosts, groups = _audience(entry)
    exception: PolicyException = {
        "hosts": hosts,
        "groups": groups,
        "allow": _once(seen, entry, "allow", clauses.allowances, rules, named, catalogue),
        "rules": _read(entry, "rules", clauses.rule_names, rules),
        "reason": values.sentence(entry["reason"]),
        "approved_by": values.sentence(entry["approved_by"]),
        "expires": _read(entry, "expires", values.date),
        "trials_only": "trials_only" in entry and _read(entry, "trials_only", boolean),
    }
    if "hosts" not in entry and "groups" not in entry:
        raise MitigationError("It names no hosts or groups. List some, or write 'groups: all' for every host.")
    if not exception["allow"] and not exception["rules"]:
        raise MitigationError("It allows nothing. List vulnerabilities or parameters under allow, or name rules.")
    return exception
