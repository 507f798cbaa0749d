# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the samples behind a result cover its time. Prometheus answers from whatever it has, and does not say."""

import math
import statistics
import time
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from ...module_utils._errors import MitigationError
from . import promql
from .client import Client
from .promql import Selector, Subject

FEWEST_SAMPLES = 4
# A counter loses nothing in a gap. These allow two missed scrapes in a row, or more in a long window.
_GAP_INTERVALS = 3.5
_GAP_SHARE = 0.05
# How far rate() extends its first and last sample. Beyond that it counts the time as idle.
_EXTRAPOLATED_INTERVALS = 1.1
# The boot time is worked out from the clock, and moves a little with it.
_BOOT_JITTER_SECONDS = 5
_LATEST_DATA_SECONDS = 90
_POLL_SECONDS = 2
_TARGET = ("job", "instance")


class Window(NamedTuple):
    end: float
    seconds: int

    @property
    def start(self) -> float:
        return self.end - self.seconds


class _Scrapes(NamedTuple):
    """The times of a selector's fullest series on one target."""

    selector: Selector
    target: str
    times: list[float]


def read_by(queries: Iterable[str], subject: Subject) -> list[Selector]:
    """The host's own selectors, filled in; or all of them, for a guard that watches the whole service."""
    found = [selector for query in queries for selector in promql.selectors(query)]
    chosen = [selector for selector in found if selector.names_host] or found
    return list(dict.fromkeys(one._replace(matchers=promql.fill(one.matchers, subject, 0)) for one in chosen))


def require_fresh(client: Client, selectors: list[Selector], window: Window, seconds: int) -> list[Selector]:
    """Each needs a sample in the last `seconds`. Returns those that match nothing, as a count of errors may."""
    absent = []
    for selector in selectors:
        if client.series(f"count(count_over_time({selector}[{seconds}s]))", window.end):
            continue
        # Without a range, a series that has stopped gives its last value for five more minutes.
        used = f"count_over_time({selector}[{window.seconds}s])" if selector.has_range else selector
        if client.series(f"count({used})", window.end):
            raise MitigationError(f"{selector} has had no sample for {seconds} s. Check that it is being scraped.")
        absent.append(selector)
    if absent == selectors:
        raise MitigationError(f"{absent[0]} has no sample in the last {seconds} s. Check that it is being scraped.")
    return absent


def wait_for_data(client: Client, selectors: list[Selector], end: float) -> None:
    """The next scrape may not have happened, and remote storage shows it later still."""
    oldest = " or ".join(f"max(timestamp({selector})) < {end:.3f}" for selector in selectors)
    for __ in range(math.ceil(_LATEST_DATA_SECONDS / _POLL_SECONDS)):
        now = client.now()
        if now > end + _LATEST_DATA_SECONDS or (now >= end and not client.series(oldest, now)):
            return
        time.sleep(_POLL_SECONDS)


def require_one_boot(client: Client, subject: Subject, selectors: list[Selector], window: Window) -> None:
    booted, within = f"node_boot_time_seconds{{{subject.matcher()}}}", f"[{window.seconds}s]"
    moved = f"max_over_time({booted}{within}) - min_over_time({booted}{within}) > {_BOOT_JITTER_SECONDS}"
    if client.series(moved, window.end):
        raise MitigationError("The host rebooted within the window.")
    for counter in (selector for selector in selectors if selector.is_counter):
        if client.series(f"sum(resets({counter}{within})) > 0", window.end):
            raise MitigationError(f"{counter} was reset within the window, so its program has restarted.")


def covered_part(client: Client, selectors: list[Selector], window: Window) -> Window:
    """The window, less an end at which a scrape was missed. Raises if more than a little is missing anywhere."""
    by_target: dict[str, list[_Scrapes]] = {}
    for selector in selectors:
        for scrapes in _scrapes(client, selector, window):
            by_target.setdefault(scrapes.target, []).append(scrapes)
    if not by_target:
        raise MitigationError(f"{selectors[0]} has no sample in the window.")
    parts = [_covered(scrapes, window) for scrapes in by_target.values()]
    start, end = max(first for first, __ in parts), min(last for __, last in parts)
    return window if (start, end) == (window.start, window.end) else Window(end, max(1, math.ceil(end - start)))


def scrape_interval(client: Client, selectors: list[Selector], window: Window) -> float:
    """The longest of any target, or 0 if none shows."""
    found = (scrapes.times for selector in selectors for scrapes in _scrapes(client, selector, window))
    return max((_interval(times) for times in found if len(times) > 1), default=0)


def _interval(times: list[float]) -> float:
    return round(statistics.median_low(later - earlier for earlier, later in pairwise(times)), 3)


def _scrapes(client: Client, selector: Selector, window: Window) -> Iterable[_Scrapes]:
    """One series stands for its target, since all those of a large host would be millions of samples."""
    within = f"[{window.seconds}s]"
    for fullest in client.series(
        f"topk by ({', '.join(_TARGET)}) (1, count_over_time({selector}{within}))", window.end
    ):
        exact = selector.narrowed(*(promql.equals(*pair) for pair in fullest.labels.items() if pair[0] != "__name__"))
        times = max((one.times for one in client.series(f"{exact}{within}", window.end)), key=len, default=[])
        target = client.describe({name: fullest.labels[name] for name in _TARGET if name in fullest.labels})
        yield _Scrapes(selector, target, times)


def _covered(of_target: list[_Scrapes], window: Window) -> tuple[float, float]:
    selector, target, times = max(of_target, key=lambda scrapes: len(scrapes.times))
    if len(times) < FEWEST_SAMPLES:
        raise MitigationError(
            f"{selector} has only {len(times)} of the {FEWEST_SAMPLES} samples that a window needs ({target}). "
            "Check that it is being scraped, or measure for longer."
        )
    interval = _interval(times)
    allowed = max(_GAP_INTERVALS * interval, _GAP_SHARE * window.seconds)
    for scrapes in of_target:
        # A series may begin late, as a count of errors does, on a target that was scraped from the start.
        moments = [window.start] * (scrapes.times is times) + scrapes.times + [window.end]
        gap = max((later - earlier for earlier, later in pairwise(moments)), default=0)
        if gap > allowed:
            raise MitigationError(f"{scrapes.selector} has no sample for {gap:.0f} s of the window ({target}).")
    reach = _EXTRAPOLATED_INTERVALS * interval
    start = window.start if times[0] - window.start < reach else times[0]
    return start, window.end if window.end - times[-1] < reach else times[-1]
