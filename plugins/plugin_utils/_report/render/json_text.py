# SPDX-License-Identifier: GPL-3.0-or-later
"""report.json, in pieces: as one text, a large fleet's would take as much memory as the report itself."""

import json
from collections.abc import Iterator

from ..._model.report import Report

_ROWS_AT_ONCE = 200
# A value a line, for grep and diff. Indenting would take three times as long.
_BETWEEN = ",\n"
_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(_BETWEEN, ": ")).encode


def report_json(report: Report) -> Iterator[str]:
    for place, (key, value) in enumerate(report.items()):
        yield f"{_BETWEEN if place else '{'}{_encode(key)}: "
        if isinstance(value, list) and value:
            for start in range(0, len(value), _ROWS_AT_ONCE):
                yield _BETWEEN if start else "["
                yield _encode(value[start : start + _ROWS_AT_ONCE])[1:-1]
            yield "]"
        else:
            yield _encode(value)
    yield "}\n"
