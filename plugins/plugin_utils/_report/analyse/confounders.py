# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds what could fake a difference between one host's profiles. A boot is dropped for a cause, never for a value."""

import itertools
import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._cmdline import kernel_tokens, name_of
from ..._experiment.schedules import ASSUMED_BOOT_NOISE
from ..._model.records import BootRecord, MeasurementRecord
from ..._model.settings import Profile
from ..._statistics.estimates import mean, pooled_variance
from ..._statistics.student import two_sided_probability
from ..._statistics.verdicts import SIGNIFICANCE, change_percent
from ..model import collected

BUSY_PERCENT = 5
STEAL_PERCENT = 2
CONTROL_SHIFT_PERCENT = 3
CONTROL_SPREAD_PERCENT = 8
_STANDARD_ERRORS = 3
SMT_DIFFERS = (
    "SMT differs between the profiles, and a CPU second is half a core with it and a whole core without. "
    "So CPU time says nothing about the cost: compare the requests served within a latency limit."
)


class Period(NamedTuple):
    boot: BootRecord
    measurements: dict[str, MeasurementRecord]
    """By workload."""


class Suspicion(NamedTuple):
    text: str
    workloads: list[str] | None = None
    """None for all."""
    drop_boots: Sequence[int] = ()


_Measured = list[tuple[BootRecord, MeasurementRecord]]


class _Setting(NamedTuple):
    title: str
    drops: bool = False
    parameters: tuple[str, ...] = ()  # Those that set it begin with one of these.
    follows_smt: bool = False
    profile_keys: tuple[str, ...] = ("kernel", "before", "run_time")  # Those that can change it.


_FREQUENCY = ("intel_pstate", "amd_pstate", "cpufreq.")
_CPU_COUNT = ("nosmt", "maxcpus", "nr_cpus")
_SETTINGS = {
    "kernel": _Setting("The kernel", drops=True, profile_keys=("kernel",)),
    "microcode": _Setting("The microcode", drops=True, parameters=("dis_ucode_ldr", "microcode")),
    "governor": _Setting("The CPU frequency governor", drops=True, parameters=_FREQUENCY),
    "energy_preference": _Setting("The CPU's energy preference", parameters=_FREQUENCY),
    "turbo": _Setting("Turbo", parameters=_FREQUENCY),
    "frequency_limit_mhz": _Setting("The CPU's frequency limit in MHz", parameters=_FREQUENCY),
    "smt": _Setting("SMT", parameters=_CPU_COUNT, follows_smt=True),
    "online_cpus": _Setting("The list of online CPUs", parameters=_CPU_COUNT, follows_smt=True),
    "transparent_huge_pages": _Setting("The use of transparent huge pages", parameters=("transparent_hugepage",)),
    "huge_pages": _Setting("The number of huge pages", parameters=("hugepage", "default_hugepagesz", "sysctl.vm")),
    "numa_balancing": _Setting("NUMA balancing", parameters=("numa", "sysctl.kernel.numa")),
    "swappiness": _Setting("Swappiness", parameters=("sysctl.vm.swappiness",)),
    "clock_source": _Setting("The clock source", parameters=("clocksource", "tsc", "notsc")),
}


def find_confounders(periods: list[Period], profiles: Mapping[str, Profile]) -> list[Suspicion]:
    """The plan's `profiles` tell a profile's own kernel or `before` command from an accident."""
    every = ((label, boot, one) for boot, measurements in periods for label, one in measurements.items())
    measured = collected((label, (boot, one)) for label, boot, one in every if not one.get("error"))
    found = [*_changed_settings([period.boot for period in periods], profiles), *_disturbances(measured)]
    if any("window" in period.boot for period in periods):
        # The figures come from a server that all the hosts share, so a new version of it favours no side.
        return [*found, *_other_cpu_seconds(periods)]
    for label, pairs in measured.items():
        if len({measurement.get("tool_version") for __, measurement in pairs}) > 1:
            found.extend(_changed_tool(label, pairs, profiles))
        if pairs[0][1].get("category") == "control":
            found.extend(_moving_control(label, pairs))
    return found


def _other_cpu_seconds(periods: list[Period]) -> Iterator[Suspicion]:
    if {(boot.get("state") or {}).get("smt") for boot, __ in periods} >= {"on", "off"}:
        yield Suspicion(SMT_DIFFERS)


def _changed_settings(boots: list[BootRecord], profiles: Mapping[str, Profile]) -> Iterator[Suspicion]:
    conditions = [(boot, boot["condition"]) for boot in boots if boot.get("condition")]
    if all(condition == conditions[0][1] for __, condition in conditions):
        return
    for key, setting in _SETTINGS.items():
        if len({condition.get(key) for __, condition in conditions}) > 1:
            readings = [(boot, condition.get(key), _causes(boot, setting)) for boot, condition in conditions]
            yield from _unexplained(setting, readings, profiles, None)


def _causes(boot: BootRecord, setting: _Setting) -> Hashable:
    """What on this boot's kernel command line could have set it."""
    tokens = kernel_tokens(boot.get("cmdline") or "")
    # nosmt is also a value of several mitigations' parameters: l1tf=full implies it, and mitigations=off undoes it.
    smt = [token for token in tokens if setting.follows_smt and re.search("nosmt|^l1tf=full", token)]
    if smt:
        smt.extend(token for token in tokens if token == "mitigations=off")
    return (*smt, *(token for token in tokens if name_of(token).startswith(setting.parameters)))


def _changed_tool(label: str, pairs: _Measured, profiles: Mapping[str, Profile]) -> Iterator[Suspicion]:
    # A profile may name another copy of the tool.
    readings = [(boot, one.get("tool_version"), (one.get("options") or {}).get("path")) for boot, one in pairs]
    return _unexplained(_Setting(f"The version of {label}'s tool", drops=True), readings, profiles, [label])


def _unexplained(
    setting: _Setting,
    readings: Sequence[tuple[BootRecord, object, Hashable]],
    profiles: Mapping[str, Profile],
    workloads: list[str] | None,
) -> Iterator[Suspicion]:
    """Among boots that have no reason to differ, those that do not have the most common value."""
    seen = collected((boot["profile"], value) for boot, value, __ in readings)
    # In a balanced order, no accident follows the profiles twice.
    if all(len(values) > 1 and len(set(values)) == 1 for values in seen.values()):
        return
    alike: dict[Hashable, dict[int, object]] = defaultdict(dict)
    for boot, value, causes in readings:
        own_doing = repr([profiles.get(boot["profile"], {}).get(key) for key in setting.profile_keys])
        alike[causes, own_doing][boot["boot"]] = value
    for values in alike.values():
        usual = Counter(values.values()).most_common(1)[0][0]
        odd = {number: value for number, value in values.items() if value != usual}
        if not odd:
            continue
        others = " or ".join(dict.fromkeys(map(_words, odd.values())))
        text = f"{setting.title} was {others} in {_boots(odd)}, but {_words(usual)} in {_boots(values.keys() - odd)}"
        if setting.drops:
            yield Suspicion(f"{text}. The figures of {_boots(odd)} are left out.", workloads, sorted(odd))
        else:
            yield Suspicion(f"{text}, which may account for a difference between profiles.", workloads)


_DISTURBANCES = {
    "other_load_percent": (
        BUSY_PERCENT,
        "Other processes used up to {worst:.0f}% of the CPUs during {boots}. "
        "Unless the workload itself drives them, take the host out of service or let it settle for longer.",
    ),
    "steal_percent": (
        STEAL_PERCENT,
        "The hypervisor withheld up to {worst:.0f}% of the CPU time (steal) during {boots}.",
    ),
    "throttle_events": (0, "The CPU was throttled for heat during {boots}."),
}


def _disturbances(measured: dict[str, _Measured]) -> Iterator[Suspicion]:
    every_run = [run for pairs in measured.values() for __, one in pairs for run in one.get("activity") or ()]
    for key, (limit, text) in _DISTURBANCES.items():
        # Most hosts were left in peace, which is far quicker to see than each measurement's mean.
        if max(_levels(every_run, key), default=0) <= limit:
            continue
        hits = [
            (level, boot["boot"], label)
            for label, pairs in measured.items()
            for boot, measurement in pairs
            if (runs := measurement.get("activity")) and (level := sum(_levels(runs, key)) / len(runs)) > limit
        ]
        if hits:
            levels, numbers, labels = zip(*hits, strict=True)
            yield Suspicion(text.format(worst=max(levels), boots=_boots(numbers)), list(dict.fromkeys(labels)))


def _levels(runs: list[dict[str, float]], key: str) -> Iterator[float]:
    return filter(None, map(dict.get, runs, itertools.repeat(key)))


def _moving_control(label: str, pairs: _Measured) -> Iterator[Suspicion]:
    # Boots with other CPUs or other options are expected to compute at another rate.
    alike: dict[Hashable, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    runs = []
    for boot, measurement in pairs:
        primary = next((metric["values"] for metric in measurement.get("metrics") or () if metric["primary"]), [])
        if logarithms := [math.log(value) for value in primary if value and 0 < value < math.inf]:
            online = condition.get("online_cpus") if (condition := boot.get("condition")) else None
            cpus = (boot.get("state") or {}).get("smt"), online
            alike[cpus, str(measurement.get("options"))][boot["profile"]].append(statistics.median(logarithms))
            runs.append(logarithms)
    if not alike:
        return
    # The most that two boots differ by chance, as far as their runs can tell.
    chance = _STANDARD_ERRORS * math.sqrt(2) * max(ASSUMED_BOOT_NOISE, math.sqrt(pooled_variance(runs)[0]))
    shift = max(_established_shift(list(group.values()), chance) for group in alike.values())
    spread = max(max(own) - min(own) for group in alike.values() for own in group.values())
    if change_percent(shift) > CONTROL_SHIFT_PERCENT:
        yield Suspicion(
            f"The control workload '{label}' differs by {change_percent(shift):.1f}% between profiles, more than its "
            "scatter explains. Suspect clock speed, unless a profile slows user code too (as SSBD and STIBP do)."
        )
    elif change_percent(spread) > CONTROL_SPREAD_PERCENT and spread > chance:
        yield Suspicion(
            f"The control workload '{label}' moved by {change_percent(spread):.1f}% between boots of one profile, "
            "so the host's speed was not steady."
        )


def _established_shift(profiles: list[list[float]], chance: float) -> float:
    """The gap between the slowest and the fastest profile; 0 if the scatter of the boots can account for it."""
    slowest, fastest = min(profiles, key=mean), max(profiles, key=mean)
    gap = mean(fastest) - mean(slowest)
    variance, degrees = pooled_variance(profiles)
    if not degrees:
        return gap if gap > chance else 0.0
    error = math.sqrt(variance * (1 / len(slowest) + 1 / len(fastest)))
    # The widest gap is the pick of every pair's.
    if error and two_sided_probability(gap / error, degrees) * math.comb(len(profiles), 2) >= SIGNIFICANCE:
        return 0.0
    return gap


def _boots(numbers: Iterable[int]) -> str:
    *first, last = map(str, sorted(set(numbers)))
    return f"boots {', '.join(first)} and {last}" if first else f"boot {last}"


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unknown" if value is None else str(value)
