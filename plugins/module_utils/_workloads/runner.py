# SPDX-License-Identifier: GPL-3.0-or-later
"""One measurement: set-up, a discarded warm-up, then the runs."""

import contextlib
import math
import os
import signal
from typing import TYPE_CHECKING, Any, Dict, Iterator, List, Optional

from .._errors import MitigationError
from . import registry, speculation
from .activity import activity_between, count_during, take_reading
from .bench import Bench
from .hiding import hide, spellings
from .readiness import fix_sizes, require_ready
from .scratch import sweep_scratch
from .supervisor import supervise
from .workload import Figures, Workload

if TYPE_CHECKING:
    from ...plugin_utils._model.records import MetricValues
    from .supervisor import Result

MOST_RUNS = 1000


def measure(
    name: str,
    options: Optional[Dict[str, Any]],
    runs: int,
    seconds: float,
    counters: bool = False,
    dry_run: bool = False,
    protections: Optional[Dict[str, str]] = None,
) -> "Result":
    """The benchmark module's result. A failure has `error` and `output` in place of the figures."""
    wanted = protections or {}
    try:
        if not 1 <= runs <= MOST_RUNS or not 0 < seconds <= 86400:
            raise MitigationError(f"runs must be from 1 to {MOST_RUNS}, and seconds above 0 and at most 86400.")
        speculation.check_wanted(wanted)
        workload = registry.create(name, options, seconds)
    except MitigationError as error:
        return {"error": str(error), "output": ""}

    def job(scratch: str) -> "Result":
        bench = Bench(scratch, workload.account(), workload.secrets(), workload.scripts())
        try:
            return _measure(workload, bench, 0 if dry_run else runs, counters, wanted)
        except speculation.NotSwitched as error:
            return {"error": str(error), "output": "", "not_switched": True}
        except (MitigationError, OSError) as error:
            return {"error": str(error), "output": bench.output()}

    # Before the sizes are fixed, as the controller reckons it.
    limit = workload.limit(runs + counters)
    try:
        sweep_scratch()
        fix_sizes(workload)
        result = supervise(job, require_ready(workload), limit, workload.clean_up)
    except MitigationError as error:
        result = {"error": str(error), "output": ""}
    if "error" in result:
        result["error"] = hide(result["error"], spellings(workload.secrets()))
    return result


def _measure(workload: Workload, bench: Bench, runs: int, counters: bool, protections: Dict[str, str]) -> "Result":
    supervisor = os.getppid()
    # Before the set-up, so that servers inherit them.
    speculation.switch(protections)
    if workload.options["cpus"]:
        os.sched_setaffinity(0, workload.options["cpus"])
    with _time_limit(workload.setup_limit(), "The set-up"):
        version = workload.version(bench)
        workload.prepare(bench)

    def run(title: str) -> Figures:
        with _time_limit(workload.run_limit(), title, " If it needs longer, raise the workload's option timeout."):
            figures = workload.run(bench)
        primary, value = figures[0]
        if not _usable(value):
            raise MitigationError(
                f"{title} gave {value:g} for {primary.name}, and only a figure above 0 can be compared."
            )
        return figures

    run("The warm-up" if runs else "The dry run")
    speculation.verify_family(protections, supervisor)
    if not runs:
        return {"metrics": [], "notes": bench.notes}
    results, readings = [], [take_reading(supervisor)]
    for number in range(1, runs + 1):
        results.append(run(f"Repetition {number}"))
        readings.append(take_reading(supervisor))
    speculation.verify_family(protections, supervisor)
    counted = count_during(lambda: run("The repetition with counters"), bench.notes) if counters else {}
    return {
        "metrics": _tabulate(results, bench.notes),
        "tool": workload.tool,
        "category": workload.category,
        "tool_version": version,
        "activity": [activity_between(first, last) for first, last in zip(readings, readings[1:])],
        "counters": counted,
        "notes": bench.notes,
    }


def _usable(value: float) -> bool:
    return math.isfinite(value) and value > 0


def _tabulate(results: List[Figures], notes: List[str]) -> List["MetricValues"]:
    metrics: List[MetricValues] = []
    by_run = [dict(figures) for figures in results]
    for metric, __ in results[0]:
        values = [figures.get(metric, math.nan) for figures in by_run]
        if all(map(_usable, values)):
            rounded: List[Optional[float]] = [float(f"{value:.7g}") for value in values]
            name, unit, better = metric
            metrics.append({"name": name, "unit": unit, "better": better, "primary": not metrics, "values": rounded})
        elif not metrics:
            raise MitigationError(f"Not every repetition gave a figure for {metric.name}.")
        else:
            notes.append(f"{metric.name} is left out, because not every repetition gave a figure above 0 for it.")
    return metrics


@contextlib.contextmanager
def _time_limit(seconds: float, title: str, remedy: str = "") -> Iterator[None]:
    def expire(*__: object) -> None:
        raise MitigationError(f"{title} did not finish within {seconds:g} seconds.{remedy}")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
