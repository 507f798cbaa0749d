# SPDX-License-Identifier: GPL-3.0-or-later
"""report.json, in pieces: as one text, a large fleet's would take as much memory as the report itself."""

import json
from collections.abc import Iterable, Iterator

from ..._model.report import Report

# Few enough for the encoder's own pieces to stay in the CPU's cache.
_ROWS_AT_ONCE = 10
# A value a line, for grep and diff. Indenting would take three times as long.
_BETWEEN = ",\n"
_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(_BETWEEN, ": ")).encode


def report_json(report: Report) -> Iterator[str]:
    for place, (key, value) in enumerate(report.items()):
        yield f"{_BETWEEN if place else '{'}{_encode(key)}: "
        if isinstance(value, list):
            yield from _joined("[", (value[at : at + _ROWS_AT_ONCE] for at in range(0, len(value), _ROWS_AT_ONCE)), "]")
        elif isinstance(value, dict):
            yield from _joined("{", ({name: entry} for name, entry in value.items()), "}")
        else:
            yield _encode(value)
    yield "}\n"


def _joined(opening: str, parts: Iterable[object], closing: str) -> Iterator[str]:
    yield opening
    for place, part in enumerate(parts):
        yield (_BETWEEN if place else "") + _encode(part)[1:-1]
    yield closing
