# SPDX-License-Identifier: GPL-3.0-or-later
"""Numbers as spreadsheets write them. Whether 1,234 is a thousand or about one is decided for the file as a whole."""

import math
import re
import unicodedata

from ....module_utils._errors import MitigationError

_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "infinity")
_SPACING = re.compile("['\u2019]")
_EXTREMES = (1e-100, 1e100)


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{thousands}]\d{{2}})*(?:[{thousands}]\d{{3}})+"
    return re.compile(rf"[+-]?(?=[{decimal}]?\d)(?:{whole})(?:[{decimal}]\d*)?(?:[eE][+-]?\d+)?", re.ASCII)


_FORMS = {".": _pattern(".", ", "), ",": _pattern(",", ". ")}


class NumberStyle:
    """Shown every value of a file with `look`, it knows the decimal mark."""

    def __init__(self, path: str, delimiter: str) -> None:
        self._path = path
        self._customary = "," if delimiter == ";" else "."
        self._proof: dict[str, tuple[int, str]] = {}
        self._doubt: tuple[int, str] | None = None

    def look(self, cell: str, line: int, column: str = "value") -> None:
        text = _plain(cell)
        marks = [mark for mark, form in _FORMS.items() if form.fullmatch(text)]
        if len(marks) == 1:
            self._proof.setdefault(marks[0], (line, cell))
        elif not marks and text.lower() not in _MISSING:
            raise MitigationError(
                f"{self._path}, line {line}: the {column} '{cell[:40]}' is not a number. "
                "Write a plain number, with any unit in the unit column."
            )
        elif marks and self._doubt is None and ("." if self._customary == "," else ",") in text:
            self._doubt = (line, cell)

    def decimal_mark(self) -> str:
        if len(self._proof) == 2:
            (line, cell), (other_line, other) = sorted(self._proof.values())
            raise MitigationError(
                f"{self._path}, line {other_line}: '{other}' has another decimal mark than '{cell}' on line {line}. "
                "Use one throughout."
            )
        if self._doubt and not self._proof:
            raise MitigationError(
                f"{self._path}, line {self._doubt[0]}: '{self._doubt[1]}' can be read with a decimal mark or with a "
                "thousands separator. Save it with commas between cells, decimal points and no thousands separators."
            )
        return next(iter(self._proof), self._customary)


def read_number(cell: str, decimal_mark: str) -> float | None:
    """None for what the method counts as missing: nothing, zero, a negative or an absurd value."""
    text = _plain(cell).replace(" ", "").replace("," if decimal_mark == "." else ".", "").replace(",", ".")
    value = math.nan if text.lower() in _MISSING else float(text)
    return value if _EXTREMES[0] < value < _EXTREMES[1] else None


def _plain(cell: str) -> str:
    return _SPACING.sub(" ", unicodedata.normalize("NFKC", cell)).strip().replace("\u2212", "-")
