# SPDX-License-Identifier: GPL-3.0-or-later
"""A fleet's holdings as few rules: one for each kind of CPU, and one for each set of its hosts that has more."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....module_utils._kernel.catalogue import Catalogue
from ..._model.facts import Facts
from .holding import LEVELS, Holding

_NAMEABLE = re.compile(r"(?!all$)[^!&~,;\s*?\[][^,;\s*?\[]*")
_FEW = 8


class LikeHosts(NamedTuple):
    facts: Facts
    holding: Holding
    hosts: list[str]


class DraftRule(NamedTuple):
    keys: dict[str, object]
    hosts: list[str]
    is_for_kind: bool
    """Otherwise it adds to the rule before it."""


def can_be_named(host: str) -> bool:
    """A rule takes no name that looks like a pattern or a list."""
    return bool(_NAMEABLE.fullmatch(host))


def draft_rules(fleet: Sequence[LikeHosts], catalogue: Catalogue) -> list[DraftRule]:
    # A selector cannot be judged on a host that names no vendor, even to leave it out.
    selectable = all(re.fullmatch(r"\w[\w /]*", one.facts["cpu"]["vendor"] or "") for one in fleet)
    kinds: dict[str, list[LikeHosts]] = {}
    for one in fleet:
        kinds.setdefault(_selector(one.facts), []).append(one)
    largest_first = sorted(kinds.items(), key=lambda kind: (-len(_hosts(kind[1])), kind[0]))
    rules = [rule for where, own in largest_first for rule in _kind(where if selectable else None, own, catalogue)]
    return [rule for rule in rules if rule.keys.get("hosts") != []]


def _selector(facts: Facts) -> str:
    cpu = facts["cpu"]
    numbers = {"family": cpu["family"], "model": cpu["model"], "stepping": cpu["stepping"]}
    tests = [f"cpu.{key} == `{'null' if number is None else number}`" for key, number in numbers.items()]
    place = "virtual.guest" if facts["virtual"]["guest"] else "!(virtual.guest)"
    return " && ".join([f"cpu.vendor == '{cpu['vendor']}'", *tests, place])


def _name(facts: Facts) -> str:
    cpu = facts["cpu"]
    numbers = "-".join("xx" if one is None else f"{one:02x}" for one in (cpu["family"], cpu["model"], cpu["stepping"]))
    return f"{cpu['vendor'] or 'unknown CPU'} {numbers}{' guests' if facts['virtual']['guest'] else ''}"


def _hosts(members: Sequence[LikeHosts]) -> list[str]:
    return sorted(host for one in members for host in one.hosts)


def _kind(where: str | None, members: list[LikeHosts], catalogue: Catalogue) -> Iterator[DraftRule]:
    name, floor = _name(members[0].facts), _common([one.holding for one in members], catalogue)
    audience = {"where": where} if where else {"hosts": list(filter(can_be_named, _hosts(members)))}
    demands = _keys(floor, _whole_requirement(floor, members, catalogue))
    yield DraftRule({"name": name, **audience, **demands}, _hosts(members), True)
    better: dict[str, tuple[dict[str, object], list[LikeHosts]]] = {}
    for one in members:
        if more := _beyond(one.holding, floor, catalogue):
            better.setdefault(repr(more), (more, []))[1].append(one)
    for number, (more, own) in enumerate(sorted(better.values(), key=lambda pair: _hosts(pair[1])), 1):
        hosts = list(filter(can_be_named, _hosts(own)))
        yield DraftRule({"name": f"{name}, with more ({number})", "hosts": hosts, **more}, hosts, False)


def _common(holdings: list[Holding], catalogue: Catalogue) -> Holding:
    first = holdings[0]
    flaws = sorted({name for one in holdings for name in one.levels})
    # A status file that a host lacks does not concern it. An advisory that it lacks is one that it is not safe from.
    levels = {
        name: max((one.levels[name] for one in holdings if name in one.levels), key=LEVELS.index)
        for name in flaws
        if name not in catalogue.advisories or all(name in one.levels for one in holdings)
    }
    return Holding(
        [pattern for pattern in first.forbid if all(pattern in one.forbid for one in holdings)],
        levels,
        [token for token in first.parameters if all(token in one.parameters for one in holdings)],
        all(one.smt_off for one in holdings),
        min(one.microcode or 0 for one in holdings) or None,
        [],
    )


def _whole_requirement(floor: Holding, members: list[LikeHosts], catalogue: Catalogue) -> dict[str, str]:
    """With `all`, a flaw that a later kernel reports is held too. But a policy can excuse only a flaw that it knows."""
    named = {
        name: level for name, level in floor.levels.items() if level != "mitigated" or name in catalogue.advisories
    }
    if all(map(catalogue.flaws_called, named)) and all(one.facts["vulnerabilities"] for one in members):
        return {"all": "mitigated", **named}
    shared = (name for name in floor.levels if all(name in one.holding.levels for one in members))
    return {name: floor.levels[name] for name in shared if floor.levels[name] != "any" and catalogue.flaws_called(name)}


def _beyond(own: Holding, floor: Holding, catalogue: Catalogue) -> dict[str, object]:
    forbid = [pattern for pattern in own.forbid if pattern not in floor.forbid]
    more = Holding(
        # The whole list is shorter, since it is written once for all rules.
        forbid if len(forbid) <= _FEW else own.forbid,
        {},
        [token for token in own.parameters if token not in floor.parameters],
        own.smt_off and not floor.smt_off,
        None if own.microcode == floor.microcode else own.microcode,
        [],
    )
    higher = (name for name, level in own.levels.items() if level != floor.levels.get(name, "any"))
    return _keys(more, {name: own.levels[name] for name in higher if catalogue.flaws_called(name)})


def _keys(holding: Holding, require: dict[str, str]) -> dict[str, object]:
    keys = {
        "require": require,
        "microcode": holding.microcode and hex(holding.microcode),
        "smt": holding.smt_off and "off",
        # After a value, nosmt could be taken for a part of it.
        "parameters": sorted(holding.parameters, key=lambda token: token != "nosmt"),
        "forbid": holding.forbid,
    }
    return {key: value for key, value in keys.items() if value}
