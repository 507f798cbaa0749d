# SPDX-License-Identifier: GPL-3.0-or-later
"""One workload's questions about one host: at planning, while it serves, and when a window has closed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from ...module_utils._errors import MitigationError, first_names
from .._model.records import Figures, MetricValues
from . import coverage, promql
from .client import Client, Empty, Unusable
from .coverage import Window
from .options import NAME, Query, Questions
from .promql import Subject

_RECENT_SECONDS = 300


class Reader:
    def __init__(self, client: Client, questions: Questions, subject: Subject) -> None:
        self.client, self.questions, self.subject = client, questions, subject

    def check(self, period_seconds: float) -> list[str]:
        """Ask everything about the last few minutes. Returns notes for the plan."""
        recent, guard = Window(self.client.now(), _RECENT_SECONDS), self.questions.guard
        for query in (self.questions.traffic, *self.questions.queries):
            with self._asking(query.name, query.text, recent):
                self._figure(query, recent)
                coverage.require_fresh(self.client, self._read_by(query.text), recent, recent.seconds // 2)
        interval = coverage.scrape_interval(self.client, self._measured(), recent)
        if period_seconds < (least := round((coverage.FEWEST_SAMPLES + 1) * interval)):
            raise MitigationError(
                f"Its series are scraped every {interval:g} s, too seldom for periods of {period_seconds:g} s. "
                f"Raise mitigation_period_seconds to {least} or more."
            )
        if guard.labelled and not self.client.series(self._filled(f"count({guard.labelled})", recent), recent.end):
            raise MitigationError(
                f"Nothing matches {guard.labelled}, so the guard could never trip. Correct the label in its errors."
            )
        if reason := self.guard(-math.inf):
            raise MitigationError(f"Nothing has been changed yet. {reason} Mend the service, or change the limit.")
        return self._guard_notes(recent)

    def _guard_notes(self, window: Window) -> list[str]:
        guard, notes = self.questions.guard, []
        for selector in [] if guard.labelled else promql.selectors(guard.text):
            if not self.client.series(self._filled(f"count({selector})", window), window.end):
                notes.append(f"In the guard, {selector} matches nothing now. If it is misspelt, it never will.")
        interval = coverage.scrape_interval(self.client, self._read_by(guard.text), window)
        if guard.seconds < (least := round(coverage.FEWEST_SAMPLES * interval)):
            notes.append(f"One missed scrape could blind the guard and end the trial. Raise its seconds to {least}.")
        return notes

    def guard(self, since: float) -> str | None:
        """What happened before `since` was another boot's doing."""
        guard, now = self.questions.guard, self.client.now()
        window = Window(now, max(1, int(min(guard.seconds, now - since))))
        with self._asking("guard", guard.text, window):
            value = self._number(guard.text, window)
            fresh = min(window.seconds, guard.seconds // 2)
            coverage.require_fresh(self.client, self._read_by(guard.text), window, fresh)
        if guard.least <= value <= guard.most:
            return None
        side, limit = ("above", guard.most) if value > guard.most else ("below", guard.least)
        return f"The guard is {value:.4g} over the last {window.seconds} s, {side} its limit of {limit:g}."

    def figures(self, start: float, end: float) -> Figures:
        client, traffic, (primary, *others) = self.client, self.questions.traffic, self.questions.queries
        selectors = self._measured()
        coverage.wait_for_data(client, selectors, end)
        client.replies.clear()
        # Rounded down, so that nothing from before the start gets in.
        whole = Window(end, max(1, int(end - start)))
        coverage.require_one_boot(client, self.subject, selectors, whole)
        window = coverage.covered_part(client, selectors, whole)
        notes = [f"A scrape was missed at an end of the window, so {window.seconds} s of it count."] * (window != whole)
        metrics = [_metric(primary, self._named_figure(primary, window), is_primary=True)]
        for query in others:
            try:
                metrics.append(_metric(query, self._named_figure(query, window)))
            except Unusable as error:
                metrics.append(_metric(query, None))
                notes.append(str(error))
        return {
            "metrics": metrics,
            "tool": NAME,
            "category": "application",
            "traffic": self._named_figure(traffic, window),
            "served": [start, end],
            "notes": notes,
        }

    def _named_figure(self, query: Query, window: Window) -> float:
        with self._asking(query.name, query.text, window):
            return self._figure(query, window)

    def _figure(self, query: Query, window: Window) -> float:
        value = self._number(query.text, window)
        if value <= 0:
            raise Unusable(
                f"The result is {value:g}, and a change in percent needs more than zero. "
                "Check that the host gets requests."
            )
        if query.histogram:
            self._require_inner_bucket(*query.histogram, window)
        return value

    def _require_inner_bucket(self, quantile: float, buckets: str, window: Window) -> None:
        """Outside its buckets a percentile is the same on every profile, which would read as no cost."""
        found = self.client.series(self._filled(buckets, window), window.end)
        # The counts are cumulative, so their order is that of the bounds.
        counts = sorted(one.value or 0 for one in found)
        if len(counts) < 2 or not counts[0] < quantile * counts[-1] <= counts[-2]:
            raise Unusable(
                "The percentile is in the histogram's first bucket or beyond its last, where a change cannot show. "
                "Add buckets, or name other queries."
            )

    def _number(self, query: str, window: Window) -> float:
        try:
            return self.client.number(self._filled(query, window), window.end)
        except Empty:
            raise Unusable(f"The result is empty. {self._why_empty(query, window)}") from None

    def _why_empty(self, query: str, window: Window) -> str:
        label, within = self.subject.label, f"[{window.seconds}s]"
        # From the last, which is a ratio's total.
        for selector in reversed(self._read_by(query)):
            counted = self.client.series(f"max(count_over_time({selector}{within}))", window.end)
            if counted and selector.has_range and counted[0].value == 1:
                return f"{selector} has one sample in {window.seconds} s, and a rate needs two."
            if counted:
                continue
            others = self.client.series(f"count by ({label}) ({selector.name})", window.end) if selector.name else []
            if not others:
                return f"Nothing matches {selector}. Check the metric's name, and that it is being scraped."
            known = sorted(one.labels[label] for one in others if label in one.labels)
            return (
                f"Nothing matches {selector}. The metric's values of {label} are: "
                f"{self.client.quote(first_names(known, 5)) or 'none'}. Check its labels, and if Prometheus knows the "
                "host by another name or label, set the option host or host_label."
            )
        return "Its series exist, so check that the labels match on both sides of each operator, or use sum() on both."

    def _measured(self) -> list[promql.Selector]:
        return self._read_by(*(query.text for query in (*self.questions.queries, self.questions.traffic)))

    def _read_by(self, *queries: str) -> list[promql.Selector]:
        return coverage.read_by(queries, self.subject)

    def _filled(self, query: str, window: Window) -> str:
        return promql.fill(query, self.subject, window.seconds)

    @contextmanager
    def _asking(self, name: str, query: str, window: Window) -> Iterator[None]:
        try:
            yield
        except MitigationError as error:
            raise type(error)(
                f"The query '{name}' cannot be used. {error} It was: {self._filled(query, window)}"
            ) from None


def _metric(query: Query, value: float | None, is_primary: bool = False) -> MetricValues:
    return {"name": query.name, "unit": query.unit, "better": query.better, "primary": is_primary, "values": [value]}
