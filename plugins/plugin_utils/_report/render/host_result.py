# SPDX-License-Identifier: GPL-3.0-or-later
"""One host's leading figure, for the line that a run prints as the host finishes."""

from ..._model.report import Comparison, Report
from .. import wording

_CATEGORIES = ("application", "micro", "control")


def host_result(report: Report) -> str:
    """From a report of that host alone. An application leads, and of those the one that moved most."""
    rows = [row for row in report["comparisons"] if row["primary"]]
    levels = [row for row in report["measurement"]["levels"] if row["primary"]] if report["measurement"] else []
    if rows:
        text = _comparison(min(rows, key=lambda row: (_CATEGORIES.index(row["category"]), -abs(row["change_percent"]))))
        text += f", the largest of {len(rows)}" if len(rows) > 1 else ""
    elif levels:
        level = min(levels, key=lambda row: _CATEGORIES.index(row["category"]))
        text = f"{wording.subject(level)} {wording.amounts([level['value']], level['unit'])}"
        text += f", and {len(levels) - 1} more" if len(levels) > 1 else ""
    else:
        return ""
    return wording.one_line(text + ", on an emulated CPU" * report["emulated"])


def _comparison(row: Comparison) -> str:
    doubt = wording.interval(row) if row["interval_percent"] else "no interval"
    confounder = ", with a confounder" if row["confounded_hosts"] else ""
    return (
        f"{wording.subject(row)} {wording.movement(row)} with {row['profile']} "
        f"({wording.values(row)}; {doubt}{confounder})"
    )
