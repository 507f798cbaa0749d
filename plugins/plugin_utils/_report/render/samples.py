# SPDX-License-Identifier: GPL-3.0-or-later
"""samples.csv: every run that was scored, in the form that the CSV import reads back to the same numbers."""

import csv
import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from ..._model.report import Report
from ..model import Cohort, Metric
from ..wording import printable

REQUIRED_COLUMNS = ("host", "profile", "boot", "workload", "metric", "value", "better")
OPTIONAL_COLUMNS = ("unit", "cohort", "tool", "category", "relation", "emulated", "measured_by", "period", "traffic")

# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@functools.lru_cache(maxsize=4096)
def guarded(text: str) -> str:
    return printable(f"'{text}" if _FORMULA.match(text) else text)


def as_csv(rows: Sequence[Sequence[object]], quoting: Literal[0, 2] = csv.QUOTE_MINIMAL) -> str:
    written = io.StringIO()
    csv.writer(written, lineterminator="\n", quoting=quoting).writerows(rows)
    text = written.getvalue()
    # A spreadsheet may also split at a semicolon or a tab, and so find a formula, unless the cell is quoted.
    is_safe = quoting == csv.QUOTE_NONNUMERIC or not any(mark in text for mark in ";\t")
    return text if is_safe else as_csv(rows, csv.QUOTE_NONNUMERIC)


def samples_csv(cohorts: Sequence[Cohort], report: Report) -> Iterator[str]:
    yield as_csv([REQUIRED_COLUMNS + OPTIONAL_COLUMNS])
    for cohort, described in zip(cohorts, report["cohorts"], strict=True):
        relations: dict[str, str] = {contrast["profile"]: contrast["relation"] for contrast in described["contrasts"]}
        relations[cohort.reference] = "reference"
        order = {profile: place for place, profile in enumerate(described["profiles"])}
        for series in cohort.members:
            for boot in sorted(series.boots, key=lambda boot: order[boot.profile]):
                start = f"{_cells(series.host, boot.profile)},{boot.number}"
                emulated = "yes" if series.emulated else "no"
                end = _cells(relations.get(boot.profile, "unknown"), emulated, cohort.method, boot.window)
                rows: list[str] = []
                for metric, values in boot.runs.items():
                    names, kind = _metric_cells(metric, cohort.name)
                    left, right = f"{start},{names},", f",{kind},{end},{boot.traffic.get(metric.workload, '')}\n"
                    cells = [repr(value) if value else "" for value in values]
                    rows += left, (right + left).join(cells), right
                yield "".join(rows)


@functools.lru_cache(maxsize=4096)
def _cells(*texts: str) -> str:
    """A part of a row. The csv module takes several times as long to write a million whole ones."""
    return as_csv([list(map(guarded, texts))]).removesuffix("\n")


@functools.lru_cache(maxsize=4096)
def _metric_cells(metric: Metric, cohort: str) -> tuple[str, str]:
    """Those before the value, and after it."""
    after = _cells(metric.better, metric.unit, cohort, metric.tool, metric.category)
    return _cells(metric.workload, metric.name), after
