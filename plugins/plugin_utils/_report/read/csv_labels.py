# SPDX-License-Identifier: GPL-3.0-or-later
"""What a row of CSV says besides its value, and what the rows of one table must agree on."""

import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, get_args

from ....module_utils._errors import MitigationError, did_you_mean
from ..._model.records import Better, Category, Relation
from ..._model.settings import Method
from ..model import grouped
from ..render.samples import REQUIRED_COLUMNS, unguarded
from ..wording import listing

MOST_CELL_CHARACTERS = 1000
MOST_BOOTS = 100_000
MOST_PERIODS = 200

_DEFAULT_COHORT = "Imported hosts"
_CHOICES = {
    "better": get_args(Better),
    "category": (*get_args(Category), ""),
    "relation": ("reference", *get_args(Relation), ""),
    "emulated": ("yes", "no", "true", "false", ""),
    "measured_by": (*get_args(Method), ""),
}


class Labels(NamedTuple):
    """A row without its value: what the runs of one metric in one boot share."""

    host: str
    profile: str
    boot: int
    workload: str
    metric: str
    better: Better
    unit: str
    cohort: str
    tool: str
    category: Category | Literal[""]
    relation: Relation | Literal["reference", ""]
    emulated: str
    measured_by: Method
    period: str


class Runs(NamedTuple):
    labels: Labels
    place: str
    values: list[Any]
    traffic: list[Any]


def too_long(place: str, column: str) -> MitigationError:
    return MitigationError(
        f"{place}: the {column} is longer than the limit of {MOST_CELL_CHARACTERS:,} characters. Shorten it."
    )


def clean(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", re.sub("[\ufeff\u200b]", "", cell).replace("\u00a0", " "))
    return cell.strip()


def read_labels(row: dict[str, str], place: str) -> Labels:
    for name in Labels._fields:
        if len(row.get(name, "")) > MOST_CELL_CHARACTERS:
            raise too_long(place, name)
    cells: dict[str, Any] = {name: unguarded(clean(row.get(name, ""))) for name in Labels._fields}
    for name in REQUIRED_COLUMNS:
        if cells.get(name) == "":
            raise MitigationError(f"{place}: the {name} is empty. Fill it in on every row, or remove the row.")
    for name, choices in _CHOICES.items():
        cells[name] = cells[name].lower()
        if cells[name] not in choices:
            raise MitigationError(
                f"{place}: {name} is '{cells[name][:40]}'.{did_you_mean(cells[name][:40], choices)} "
                f"Write {' or '.join(filter(None, choices))}."
            )
    number = re.fullmatch(r"\+?(\d{1,9})(?:[.,]0{1,2})?", cells["boot"])
    if not number or int(number[1]) > MOST_BOOTS:
        raise MitigationError(
            f"{place}: the boot is '{cells['boot'][:40]}'. Count each host's boots in order with whole numbers, "
            f"up to the limit of {MOST_BOOTS:,}."
        )
    cells.update(
        boot=int(number[1]), cohort=cells["cohort"] or _DEFAULT_COHORT, measured_by=cells["measured_by"] or "boots"
    )
    return Labels(**cells)


def require_same(first: Runs, other: Runs, names: Sequence[str]) -> None:
    for name in names if first.labels is not other.labels else ():
        was, now = getattr(first.labels, name), getattr(other.labels, name)
        if was != now:
            remedy = (
                "Count a host's boots in one sequence over all profiles" if name == "profile" else "Make them agree"
            )
            raise MitigationError(f"{other.place}: {name} is '{now}', but '{was}' at {first.place}. {remedy}.")


def require_consistency(table: list[Runs]) -> None:
    firsts: dict[tuple[object, ...], Runs] = {}
    for runs in table:
        labels = runs.labels
        for key, names in (
            (("boot", labels.host, labels.boot), ("profile",)),
            (("metric", labels.workload, labels.metric), ("better", "unit")),
            (("workload", labels.workload), ("tool", "category")),
            (("profile", labels.profile), ("relation",)),
            (("cohort",), ("measured_by",)),
        ):
            require_same(firsts.setdefault(key, runs), runs, names)


def check_periods(table: list[Runs], warn: Callable[[str], None]) -> None:
    """Of one cohort."""
    periods = grouped(table, lambda runs: runs.labels.period)
    lacking = periods.pop("", None)
    if lacking and periods:
        given = next(runs for runs in table if runs.labels.period)
        raise MitigationError(
            f"{lacking[0].place}: there is no period, but there is one at {given.place}. "
            "Give every row of a cohort its period, or none."
        )
    if len(periods) > MOST_PERIODS:
        raise MitigationError(
            f"{list(periods.values())[MOST_PERIODS][0].place}: there are more than the limit of {MOST_PERIODS} "
            "periods. Give rows that were measured at the same time the same period, and join short periods."
        )
    firsts: dict[tuple[str, str], Runs] = {}
    for runs in table if periods else ():
        labels = runs.labels
        first = firsts.setdefault((labels.host, labels.period), runs)
        if first.labels.profile != labels.profile:
            raise MitigationError(
                f"{runs.place}: {labels.host} runs '{labels.profile}' in period '{labels.period}', but "
                f"'{first.labels.profile}' at {first.place}. Rows of one period were measured at the same time, so "
                "give these different periods, or remove the column period."
            )
    if lonely := [name for name, hosts in Counter(period for __, period in firsts).items() if hosts == 1]:
        warn(f"A period with only one host says nothing. Look for a slip in the period: {listing(lonely)}.")


def require_one_spelling(table: list[Runs]) -> None:
    """A slip in one cell would silently start another host, profile or cohort."""
    for name in ("cohort", "host", "profile", "workload", "metric", "period"):
        spellings: dict[str, Runs] = {}
        for text, (runs, *__) in grouped(table, operator.attrgetter(f"labels.{name}")).items():
            plain = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            require_same(spellings.setdefault(plain, runs), runs, [name])
