# SPDX-License-Identifier: GPL-3.0-or-later
"""Host-wide counters from perf and turbostat. Counting costs time, so it has a run of its own that is not scored."""

import contextlib
import os
import subprocess
import time
from typing import Callable, Dict, List

from .._host import Host

# Each tool counts while this command lives: it says that counting has begun, then waits for its input to close.
_HOLD = ["/bin/sh", "-c", "echo; read line; exit 0"]
_PERF = ["perf", "stat", "--all-cpus", "-x,", "-e"]
_EVENTS = {
    "cycles": "cycles_per_second",
    "instructions": "instructions_per_second",
    "branches": "branches_per_second",
    "branch-misses": "branch_misses_per_second",
    "raw_syscalls:sys_enter": "system_calls_per_second",
}
_COLUMNS = {"Bzy_MHz": "busy_mhz", "Busy%": "busy_percent", "PkgWatt": "package_watts", "PkgTmp": "package_celsius"}
# Apart, because perf refuses all events if one is unknown.
_SOURCES = {
    "Hardware counters (perf stat)": [*_PERF, "cycles,instructions,branches,branch-misses", "--"],
    "System call counts (perf stat)": [*_PERF, "raw_syscalls:sys_enter", "--"],
    "Clock and power readings (turbostat)": ["turbostat", "--quiet", "--Summary"],
}


def count_during(run: Callable[[], object], notes: List[str]) -> Dict[str, float]:
    """What could be counted. What could not is explained in the notes, and is no failure."""
    counting = {}
    for title, (name, *arguments) in _SOURCES.items():
        program = Host().which(name)
        if program is None:
            notes.append(f"{title} are missing: {name} is not installed.")
            continue
        counting[title] = process = subprocess.Popen(
            [program, *arguments, *_HOLD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=dict(os.environ, LC_ALL="C"),
        )
        if process.stdout:
            process.stdout.readline()
    began = time.monotonic()
    run()
    seconds = time.monotonic() - began
    counters = {}
    for title, process in counting.items():
        output = process.communicate(b"\n")[1].decode("utf-8", "replace")
        found = parse_perf(output, seconds) if _SOURCES[title][0] == "perf" else parse_turbostat(output)
        counters.update(found)
        if not found:
            notes.append(f"{title} are missing: they need root, and a CPU and kernel that offer them.")
    return counters


def parse_perf(output: str, seconds: float) -> Dict[str, float]:
    counters: Dict[str, float] = {}
    for fields in (line.split(",") for line in output.splitlines()):
        if len(fields) > 2 and fields[0].isdigit():
            # Hybrid CPUs report an event once for each kind of core, as cpu_core/branches/.
            name = _EVENTS.get(fields[2].strip("/").rpartition("/")[2])
            if name:
                counters[name] = counters.get(name, 0) + round(int(fields[0]) / seconds)
    return counters


def parse_turbostat(output: str) -> Dict[str, float]:
    rows = [line.split() for line in output.splitlines()]
    counters = {}
    for header, values in zip(rows, rows[1:]):
        for column, value in zip(header, values):
            if column in _COLUMNS:
                with contextlib.suppress(ValueError):
                    counters[_COLUMNS[column]] = float(value)
    return counters
