# SPDX-License-Identifier: GPL-3.0-or-later
"""The design of an experiment: which hosts are alike, which are measured, and in what order. See docs/method.md."""

from __future__ import annotations

import fnmatch
import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..module_utils._errors import MitigationError, did_you_mean
from ._statistics.estimates import FEWEST_COHORT_HOSTS
from ._statistics.student import critical_value

ASSUMED_BOOT_NOISE = 0.0125

_GROUP_PREFIX = "group:"
_COHORT_FACTS = (
    "architecture",
    *(f"cpu.{name}" for name in ("vendor", "model_name", "family", "model", "stepping", "logical_cpus", "cores")),
    *(f"kernel.{name}" for name in ("release", "cmdline", "pti")),
    *(f"microcode.{name}" for name in ("running", "on_disk", "status")),
    *(f"smt.{name}" for name in ("control", "active")),
    *(f"virtual.{name}" for name in ("guest", "container", "emulated", "hypervisor")),
)
_COHORT_WORDS = ("default", "groups", *_COHORT_FACTS)
_SELF_EXPLANATORY = ("architecture", "cpu.vendor", "cpu.model_name")


def boot_order(profiles: Iterable[str], position: int, rounds: int) -> list[str]:
    """One host's schedule. `position` is its place in the shuffled cohort; neighbours get opposite orders."""
    orders = _williams_orders(list(profiles))
    schedule = []
    for turn in range(rounds):
        pair = position // 2 + turn // 2
        schedule += orders[(2 * pair + (position + turn + turn // 2) % 2) % len(orders)]
    return schedule


def _williams_orders(profiles: list[str]) -> list[list[str]]:
    """Orders in which each profile follows each other equally often; every second one reverses the one before."""
    count = len(profiles)
    zigzag = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(count)]
    orders = []
    for shift in range(count if count % 2 else count // 2):
        order = [profiles[(index + shift) % count] for index in zigzag]
        orders += [order, order[::-1]]
    return orders


def _ranked(hosts: Iterable[str], seed: str) -> list[str]:
    return sorted(hosts, key=lambda host: _digest(f"{seed}\n{host}"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def shuffled(hosts: Iterable[str]) -> list[str]:
    """An order that depends on the names alone, so that racks or odd and even hosts do not share a schedule."""
    names = sorted(hosts)
    return _ranked(names, _digest("\n".join(names)))


def sample(hosts: Iterable[str], count: int) -> list[str]:
    """A host's rank comes from its own name, so one that joins or leaves changes at most one choice."""
    return sorted(_ranked(hosts, "sample")[:count])


def default_rounds(cohort_size: int) -> int:
    if cohort_size <= 3:
        return 4
    return 2 if cohort_size == 4 else 1


def expected_half_width(hosts: int, rounds: int) -> float | None:
    """Half the 95% interval, in percent, at the assumed noise. None when the design gives no interval."""
    if hosts >= FEWEST_COHORT_HOSTS:
        degrees, boots = hosts - 1, hosts * rounds
    elif rounds >= 2:
        degrees, boots = 2 * rounds - 3, rounds
    else:
        return None
    return 100 * critical_value(degrees) * ASSUMED_BOOT_NOISE * math.sqrt(2 / boots)


def check_cohort_keys(keys: Iterable[str]) -> None:
    for key in keys:
        is_group = key.startswith(_GROUP_PREFIX) and key.removeprefix(_GROUP_PREFIX).strip()
        if not (is_group or key in _COHORT_WORDS or re.fullmatch(r"vulnerabilities\.\w+\.(state|text)", key)):
            raise MitigationError(
                f"mitigation_cohort_by cannot use '{key}'.{did_you_mean(key, _COHORT_WORDS)} Give a fact such as "
                "cpu.model_name or kernel.release, 'group:NAME' for an inventory group (NAME may hold *), "
                "'groups' for all of a host's groups, or 'default' to add to the usual definition."
            )


def planning_cohort(facts: Mapping[str, Any], groups: Sequence[str], keys: Sequence[str]) -> str:
    """A readable name, the same for exactly the hosts that are alike by these keys."""
    return ", ".join(_describe(key, facts, groups) for key in keys or ["default"])


def _describe(key: str, facts: Mapping[str, Any], groups: Sequence[str]) -> str:
    if key == "default":
        return ", ".join(_default_traits(facts))
    if key == "groups" or key.startswith(_GROUP_PREFIX):
        pattern = "*" if key == "groups" else key.removeprefix(_GROUP_PREFIX).strip()
        matched = sorted(group for group in groups if group != "all" and fnmatch.fnmatchcase(group, pattern))
        return "+".join(matched) or ("ungrouped" if pattern == "*" else f"not in {pattern}")
    value = fact(facts, key)
    if key in _SELF_EXPLANATORY and value:
        return str(value)
    return f"{key} {'unknown' if value is None else value}"


def _default_traits(facts: Mapping[str, Any]) -> list[str]:
    stepping, microcode = fact(facts, "cpu.stepping"), fact(facts, "microcode.running")
    release, smt = fact(facts, "kernel.release"), fact(facts, "smt.active")
    traits = [cpu_name(facts) + ("" if stepping is None else f" stepping {stepping}")]
    # The revision that a guest sees is made up by its hypervisor.
    if microcode and not fact(facts, "virtual.guest"):
        traits.append(f"microcode {microcode}")
    if release:
        traits.append(f"Linux {release}")
    if fact(facts, "virtual.emulated"):
        traits.append("emulated")
    elif fact(facts, "virtual.guest"):
        traits.append(f"{fact(facts, 'virtual.hypervisor') or 'virtual'} guest")
    if smt is not None:
        traits.append("SMT on" if smt else "SMT off")
    return traits


def cpu_name(facts: Mapping[str, Any]) -> str:
    name = fact(facts, "cpu.model_name") or fact(facts, "cpu.vendor") or "Unknown CPU"
    return " ".join(re.sub(r"\((R|TM|tm)\)", "", str(name)).split())


def fact(facts: Mapping[str, Any] | None, path: str) -> Any:
    """The fact at a dotted path, or None."""
    value: Any = facts
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value
