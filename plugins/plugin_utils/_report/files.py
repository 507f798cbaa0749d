# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a report in every format."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from .._model.report import Report
from .analyse.recommendation import policy_text
from .model import Cohort
from .processes import shared_out
from .render.documents import render_markdown
from .render.draft import DRAFT_FILE
from .render.json_text import report_json
from .render.junit import junit_xml
from .render.lists import hosts_csv, inventory_text
from .render.overview import cohort_views
from .render.page.document import render_page
from .render.prometheus import prometheus_text
from .render.samples import samples_csv

POLICY_FILE = "recommended-policy.yml"
_BUFFER_BYTES = 1024**2
_ABANDONED_SECONDS = 3600

_Contents = dict[str, Callable[[], Iterable[str]]]
"""By a file's name, what gives its text in pieces."""


def write_files(folder: Path, report: Report, cohorts: Sequence[Cohort], draft: str | None) -> None:
    """None takes an earlier one's place until all are whole, since node_exporter or a web server may be reading."""
    views, advice = cohort_views(report), policy_text(report["recommendations"])
    documents: _Contents = {
        "junit.xml": lambda: [junit_xml(report, views)],
        "report.md": lambda: [render_markdown(report, views)],
        "report.json": lambda: report_json(report),
        "report.html": lambda: [render_page(report, views)],
    }
    if draft:
        documents[DRAFT_FILE] = lambda: [draft]
    if advice:
        documents[POLICY_FILE] = lambda: [advice]
    # For a large fleet these take about as long as the documents.
    lists: _Contents = {
        "hosts.csv": lambda: hosts_csv(report),
        "inventory.yml": lambda: [inventory_text(report)],
        "metrics.prom": lambda: [prometheus_text(report, views)],
        "samples.csv": lambda: samples_csv(cohorts, report),
    }
    with contextlib.ExitStack() as unfinished:
        partials = {name: unfinished.enter_context(_replacing(folder / name)) for name in (*documents, *lists)}
        shared_out(lambda contents: _write(contents, partials), [documents, lists], len(report["hosts"]))
    if not advice:
        # One left by an earlier build would pass for this report's advice.
        (folder / POLICY_FILE).unlink(missing_ok=True)


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    _remove_abandoned(path)
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(path: Path) -> None:
    """What killed builds left. A newer one may be that of a job which is writing to the same folder now."""
    for partial in path.parent.glob(f".{path.name}.*"):
        with contextlib.suppress(FileNotFoundError):
            if partial.suffix[1:].isdigit() and partial.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                partial.unlink()


def _write(contents: _Contents, paths: Mapping[str, Path]) -> None:
    for name, pieces in contents.items():
        with paths[name].open("w", _BUFFER_BYTES, encoding="utf-8", errors="replace", newline="\n") as file:
            file.writelines(pieces())
