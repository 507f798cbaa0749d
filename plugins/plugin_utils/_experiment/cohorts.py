# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts are alike, and so are measured and reported together. See docs/method.md."""

import fnmatch
import functools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from ...module_utils._errors import MitigationError, did_you_mean
from ...module_utils._secrets import mask
from .._model.settings import Profile
from .._model.storable import storable_options, storable_profile

_GROUP_PREFIX = "group:"
_BY_KEXEC = ", by kexec"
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
# Not the whole command line, which names each host's own root device.
_PROFILE_SETTINGS = ("parameters", "ladder", "kernel", "remove", "before", "workload_options", "run_time")


class PlannedHost(NamedTuple):
    name: str
    hardware: str
    """Its planning_cohort."""
    groups: Sequence[str]
    settings: Mapping[str, Any]
    """A plan or its draft. Its profiles, reference, workloads, runs, seconds and boot method count."""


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


def experiment_cohorts(hosts: Sequence[PlannedHost], cohort_by: Sequence[str] = ()) -> list[str]:
    """Each host's cohort, in the order given. Like hardware is split by its settings, and named by its groups."""
    # In a report, like hosts share a few objects.
    distinct = {id(host.settings): host.settings for host in hosts}
    by_identity = {one: _settings_key(settings, compares_options(cohort_by)) for one, settings in distinct.items()}
    keys = [by_identity[id(host.settings)] for host in hosts]
    by_hardware: dict[str, dict[str, list[PlannedHost]]] = defaultdict(lambda: defaultdict(list))
    for key, host in sorted(zip(keys, hosts, strict=True), key=lambda pair: (pair[1].name, pair[0])):
        by_hardware[_with_method(host)][key].append(host)
    names = {}
    for hardware, by_settings in by_hardware.items():
        for key, label in zip(by_settings, _labels(list(by_settings.values())), strict=True):
            names[hardware, key] = f"{hardware}, {label}" if len(by_settings) > 1 else hardware
    return [names[_with_method(host), key] for key, host in zip(keys, hosts, strict=True)]


def is_named_for(cohort: str, hardware: str) -> bool:
    """Whether experiment_cohorts can have given this name to hosts of that hardware."""
    rest = cohort.removeprefix(hardware).removeprefix(_BY_KEXEC)
    return cohort.startswith(hardware) and (not rest or rest.startswith((", group ", ", other ", ", settings ")))


def compares_options(cohort_by: Sequence[str]) -> bool:
    """Users who define cohorts themselves accept differing tools and workload options in one."""
    return not cohort_by or "default" in cohort_by


def profile_settings(profile: Profile) -> Profile:
    """What a profile has in common on like hosts."""
    return storable_profile(cast(Profile, {key: value for key in _PROFILE_SETTINGS if (value := profile.get(key))}))


def shared_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A workload's options without what is each host's own: the address of its server, and its name in Prometheus."""
    shared = {name: value for name, value in storable_options(options).items() if value not in (None, [], {})}
    shared.pop("host", None)
    if "server" in shared:
        shared["server"] = True
    if "url" in shared:
        shared["url"] = re.sub(r"://[^/]*", "://", shared["url"], count=1)
    return shared


def _with_method(host: PlannedHost) -> str:
    """Whether boots by kexec run as fast as real ones, or vary as much, is not known. So they are never pooled."""
    return host.hardware + (_BY_KEXEC if host.settings.get("boot_method") == "kexec" else "")


def _settings_key(settings: Mapping[str, Any], with_options: bool) -> str:
    profiles = {name: profile_settings(profile) for name, profile in settings["profiles"].items()}
    workloads = {
        one["label"]: [one["name"], bool(one.get("run_on")), shared_options(one["options"]) if with_options else None]
        for one in settings.get("workloads") or ()
    }
    lengths = [float(settings.get(key) or 0) for key in ("runs", "seconds")]
    return json.dumps([settings["reference"], profiles, workloads, lengths], sort_keys=True)


def _labels(cohorts: Sequence[Sequence[PlannedHost]]) -> list[str]:
    """What tells cohorts on the same hardware apart: their groups, or failing those, a number."""
    present = [{group for host in hosts for group in host.groups} - {"all", "ungrouped"} for hosts in cohorts]
    spread = Counter(group for groups in present for group in groups)
    labels = []
    for hosts, groups in zip(cohorts, present, strict=True):
        common = {group for group in groups if all(group in host.groups for host in hosts)}
        exclusive = {group for group in groups if spread[group] == 1}
        covering = exclusive if all(exclusive.intersection(host.groups) for host in hosts) else set()
        telling = common & exclusive or covering or {group for group in common if spread[group] < len(cohorts)}
        labels.append(f"group {'+'.join(sorted(telling))}" if telling else "other hosts")
    uses = Counter(labels)
    return [label if uses[label] == 1 else f"settings {number}" for number, label in enumerate(labels, 1)]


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
    return mask(f"{key} {'unknown' if value is None else value}")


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
    return _without_marks(str(name))


@functools.lru_cache(maxsize=256)
def _without_marks(name: str) -> str:
    return " ".join(re.sub(r"\((R|TM|tm)\)", "", name).split())


def fact(facts: Mapping[str, Any] | None, path: str) -> Any:
    """The fact at a dotted path, or None."""
    value: Any = facts
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value
