# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns CSV from any tool into records. All the files of one report are read as one table. See docs/formats.md."""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ....module_utils._errors import MitigationError
from ..._inputs.files import read_lines
from ..._model.records import Record
from ..model import collected, grouped
from ..render.samples import OPTIONAL_COLUMNS, REQUIRED_COLUMNS
from ..wording import count, listing
from .csv_labels import (
    MOST_CELL_CHARACTERS,
    Labels,
    Runs,
    check_periods,
    clean,
    read_labels,
    require_consistency,
    require_one_spelling,
    require_same,
    too_long,
)
from .csv_numbers import NumberStyle, read_number
from .csv_records import cohort_records

MOST_BYTES = 512 * 1024 * 1024
MOST_ROWS = 5_000_000
MOST_ROW_CHARACTERS = 250_000

_HEADER_WITHIN_LINES = 100


def import_csv(paths: Sequence[Path], warn: Callable[[str], None]) -> Iterator[Record]:
    table: dict[tuple[object, ...], Runs] = {}
    for path in paths:
        for key, runs in _read_file(path).items():
            earlier = table.setdefault(key, runs)
            if (earlier.labels, earlier.values, earlier.traffic) != (runs.labels, runs.values, runs.traffic):
                raise MitigationError(
                    f"{runs.place}: boot {runs.labels.boot} of {runs.labels.host} has other values at {earlier.place}. "
                    "Number a host's boots in one sequence across all the files."
                )
    if missing := sum(runs.values.count(None) for runs in table.values()):
        warn(f"Imported values that are empty, zero or negative count as missing: {missing:,} of them.")
    # Rows with a relation come from a run's own samples.csv, where every name is as the inventory had it.
    require_one_spelling([runs for runs in table.values() if not runs.labels.relation])
    # A host that keeps its profile over several periods is a control, and one measured as found has only one.
    interleaved = (
        one.labels for one in table.values() if not one.labels.period and one.labels.measured_by != "as_found"
    )
    hosts = collected(((labels.host, labels.cohort), labels.profile) for labels in interleaved)
    if lonely := [name for name, profiles in hosts.items() if len(set(profiles)) == 1]:
        names = listing([f"{host} in {cohort}" for host, cohort in lonely])
        warn(f"Only one profile was imported, so nothing is compared, for {names}.")
    for cohort, own in grouped(table.values(), lambda runs: runs.labels.cohort).items():
        require_consistency(own)
        check_periods(own, warn)
        yield from cohort_records(cohort, own)


def _read_file(path: Path) -> dict[tuple[object, ...], Runs]:
    lines = read_lines(path, "the CSV file", MOST_BYTES, MOST_ROWS, MOST_ROW_CHARACTERS)
    opening = list(itertools.islice(lines, _HEADER_WITHIN_LINES))
    header_line, delimiter, header = _find_header(path, opening)
    numbers = NumberStyle(str(path), delimiter)
    table: dict[tuple[object, ...], Runs] = {}
    previous, runs = None, None
    value_column = header.index("value")
    traffic_column = header.index("traffic") if {"traffic", "period"} <= {*header} else len(header)
    for line, row in _rows(path, itertools.chain(opening[header_line:], lines), header_line, delimiter, header):
        value, row[value_column] = row[value_column], ""
        if len(value) > MOST_CELL_CHARACTERS:
            raise too_long(f"{path}, line {line}", "value")
        traffic = "".join(row[traffic_column : traffic_column + 1])
        if len(traffic) > MOST_CELL_CHARACTERS:
            raise too_long(f"{path}, line {line}", "traffic")
        if row != previous or runs is None:
            place = f"{path}, line {line}"
            labels = read_labels(dict(zip(header, row, strict=False)), place)
            key = (labels.cohort, labels.host, labels.boot, labels.period, labels.workload, labels.metric)
            previous, runs = row, table.setdefault(key, Runs(labels, place, [], []))
            require_same(runs, Runs(labels, place, [], []), Labels._fields)
        numbers.look(value, line)
        runs.values.append(value)
        if traffic.strip():
            numbers.look(traffic, line, "traffic")
            runs.traffic.append(traffic)
    if not table:
        raise MitigationError(f"{path} has a header on line {header_line}, but no samples under it.")
    decimal_mark = numbers.decimal_mark()
    for runs in table.values():
        for cells in (runs.values, runs.traffic):
            cells[:] = [read_number(cell, decimal_mark) for cell in cells]
    return table


def _column_names(cells: Sequence[str]) -> list[str]:
    return [cell and clean(cell[:MOST_CELL_CHARACTERS]).strip("\"'#*: ").lower() for cell in cells]


def _find_header(path: Path, opening: list[str]) -> tuple[int, str, list[str]]:
    """The line, delimiter and cells that name the most columns, so that title rows above it do no harm."""
    candidates = []
    for (number, line), delimiter in itertools.product(enumerate(opening, 1), ",;\t|"):
        cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
        candidates.append((number, delimiter, _column_names(cells)))
    number, delimiter, header = max(
        candidates or [(1, ",", [])], key=lambda candidate: len(set(candidate[2]).intersection(REQUIRED_COLUMNS))
    )
    if absent := [name for name in REQUIRED_COLUMNS if name not in header]:
        raise MitigationError(
            f"{path}, line {number}: the header lacks the column{'s' if absent[1:] else ''} {', '.join(absent)}. "
            f"It needs {','.join(REQUIRED_COLUMNS)}, in any order."
        )
    for name in REQUIRED_COLUMNS + OPTIONAL_COLUMNS:
        if header.count(name) > 1:
            raise MitigationError(f"{path}, line {number}: the column {name} is there twice. Remove one.")
    return number, delimiter, header


def _rows(
    path: Path, lines: Iterable[str], header_line: int, delimiter: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    # Characters since the last whole row, or since the header while there is no sample yet.
    pending, found_sample = 0, False

    def limited_lines() -> Iterator[str]:
        nonlocal pending
        for text in lines:
            pending += len(text)
            if pending > MOST_ROW_CHARACTERS:
                raise MitigationError(
                    f"{path}, line {line}: no whole sample was found within the limit of {MOST_ROW_CHARACTERS:,} "
                    "characters. Remove empty rows, and look for an unclosed quote."
                )
            yield text

    reader = csv.reader(limited_lines(), delimiter=delimiter, skipinitialspace=True)
    width = max(place for place, name in enumerate(header, 1) if name)
    needed = max(map(header.index, REQUIRED_COLUMNS)) + 1
    host_column = header.index("host")
    line = header_line + 1
    try:
        for row in reader:
            if header_line + reader.line_num > line and _swallows_rows(row, delimiter, needed):
                raise MitigationError(f"{path}, line {line}, has an unclosed quote that hides later rows. Close it.")
            filled = "".join(row).strip()
            is_comment = filled.startswith("#") and not "".join(row[needed - 1 :]).strip()
            if filled and not is_comment:
                if len(row) < needed or "".join(row[width:]).strip():
                    raise MitigationError(
                        f"{path}, line {line}, has {count(len(row), 'cell')} where the header has {width}. "
                        f"Look for a row that is no sample, an unclosed quote, or a {delimiter!r} in an unquoted cell."
                    )
                # Files that were joined with cat repeat their header.
                if "host" not in row[host_column].lower() or _column_names(row)[:width] != header[:width]:
                    found_sample = True
                    yield line, row
            if found_sample:
                pending = 0
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise MitigationError(f"{path}, line {line}, is not valid CSV: {error}. Look for an unclosed quote.") from error


def _swallows_rows(row: list[str], delimiter: str, cells: int) -> bool:
    """A quoted cell may hold a line break, but hardly a line with the cells of a sample."""
    return any(later.count(delimiter) >= cells - 1 for cell in row for later in cell.split("\n")[1:])
