# SPDX-License-Identifier: GPL-3.0-or-later
"""What the whole host did during a run, from one reading before it and one after."""

import time
from typing import Dict, NamedTuple

from .._condition import count_throttling
from .._host import Host
from .processes import descendants, read_processes


class Reading(NamedTuple):
    time: float
    context_switches: int
    all_ticks: int
    system_ticks: int
    steal_ticks: int
    other_ticks: int
    throttle_events: int


def take_reading(supervisor: int) -> Reading:
    # Kernel threads are left out of the other load: write-back and network processing are the workload's own doing.
    table = read_processes()
    ours = descendants(table, supervisor) | {supervisor}
    other = sum(process.ticks for pid, process in table.items() if pid not in ours)
    with open("/proc/stat", encoding="ascii") as file:
        rows = {name: values.split() for name, __, values in (line.partition(" ") for line in file)}
    ticks = [int(value) for value in rows["cpu"][:8]]
    __, __, system, __, __, irq, softirq, steal = ticks
    throttled = count_throttling(Host()) or 0
    return Reading(time.monotonic(), int(rows["ctxt"][0]), sum(ticks), system + irq + softirq, steal, other, throttled)


def activity_between(first: Reading, last: Reading) -> Dict[str, float]:
    """Percentages are of all CPUs together."""
    seconds = last.time - first.time
    ticks = max(1, last.all_ticks - first.all_ticks)

    def percent(part: int) -> float:
        return round(min(100.0, max(0.0, 100 * part / ticks)), 1)

    return {
        "context_switches_per_second": round((last.context_switches - first.context_switches) / seconds),
        "system_percent": percent(last.system_ticks - first.system_ticks),
        "steal_percent": percent(last.steal_ticks - first.steal_ticks),
        "other_load_percent": percent(last.other_ticks - first.other_ticks),
        "throttle_events": max(0, last.throttle_events - first.throttle_events),
    }
