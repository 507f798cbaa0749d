# SPDX-License-Identifier: GPL-3.0-or-later
"""The converters that only the controller needs, beside those of module_utils/_convert.py."""

import datetime
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils._convert import Invalid, shown
from ...module_utils._errors import MitigationError
from .files import check_task_file, parse_yaml

_JUST_PASSED_HOURS = 6
_MONTHS = "january february march april may june july august september october november december"
_TIME_OF_DAY = re.compile(r"(t| +)\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?$")


def plain(value: object) -> Any:
    """Ansible's own string, number and container types as ones that JSON can hold."""
    if isinstance(value, Mapping):
        return {word(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)


def word(value: object) -> str:
    """YAML reads an unquoted `off` or `on` as a boolean; where a word is wanted, it was that word."""
    if isinstance(value, Mapping | list | tuple):
        raise Invalid("one piece of text", value)
    if isinstance(value, bool):
        return "on" if value else "off"
    return str(value).strip()


def sentence(value: object) -> str:
    """Free text, on one line. Here a boolean could have been any of several words."""
    if value is None or isinstance(value, bool):
        raise Invalid("text", value, " Put a word such as off, yes or null in quotes.")
    return " ".join(word(value).split())


def structure(value: object) -> object:
    """A list or mapping, also when it arrives as YAML or JSON text."""
    return parse_yaml(value, "the text") if isinstance(value, str) else value


def listed(value: object) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def items(value: object) -> list[Any]:
    """A list, its YAML or JSON text, or items parted by commas or line ends."""
    if isinstance(value, str) and not re.match(r"\s*([\[{]|- |name: )", value):
        return [item.strip() for item in re.split(r"[,\n]", value) if item.strip()]
    return listed(structure(value))


def words(value: object) -> list[str]:
    return [word(item) for item in items(value)]


def names(value: object, separators: str) -> list[str]:
    """Each different name in a list or a string, where an item may hold several."""
    parts = (part.strip() for item in listed(value) for part in re.split(separators, sentence(item)))
    return list(dict.fromkeys(part for part in parts if part))


def serial(value: object) -> str:
    """Unlike Ansible's `serial`, it refuses 0, which there means every host at once."""
    found = re.fullmatch(r"([1-9][0-9]*)(%?)", word(value))
    if not found or (found[2] and int(found[1]) > 100):
        # pylint: disable-next=raising-format-tuple
        raise Invalid("a positive number of hosts or a percentage such as 10%", value)
    return found[0]


def path(value: object) -> str:
    return str(Path(word(value)).expanduser().absolute())


def existing_path(value: object) -> str:
    if not Path(path(value)).exists():
        raise MitigationError(f"{path(value)} does not exist. Check the path.")
    return path(value)


def existing_paths(value: object) -> list[str]:
    # A comma in the name of a file that is there is not a separator.
    if isinstance(value, str) and os.path.exists(path(value)):
        return [path(value)]
    return [existing_path(item) for item in items(value)]


def task_file(value: object) -> str:
    check_task_file(existing_path(value))
    return path(value)


def deadline(value: object, now: float | None = None) -> float:
    """Seconds since the epoch, from a duration, a time of day or a date and time; local unless a zone is given."""
    now = time.time() if now is None else now
    typed = word(value)
    if duration := re.fullmatch(r"(?=[0-9])(?:([0-9]{1,4}) ?h)? ?(?:([0-9]{1,5}) ?m(?:in)?)?", typed):
        return now + 3600 * int(duration[1] or 0) + 60 * int(duration[2] or 0)
    try:
        if clock := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})", typed):
            today = datetime.datetime.fromtimestamp(now).replace(hour=int(clock[1]), minute=int(clock[2]), second=0)
            return _next_time_of_day(today.replace(microsecond=0), now)
        if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]", typed):
            return datetime.datetime.fromisoformat(re.sub(r" ?(Z|UTC)$", "+00:00", typed)).timestamp()
    except ValueError as error:
        raise MitigationError(f"{shown(value)} is not a real time ({error}).") from error
    wanted = "a duration (4h, 90m), a quoted time of day ('05:30') or a date and time (2027-01-10 05:30)"
    raise Invalid(wanted, value, " YAML turns an unquoted 5:30 into the number 330.")


def _next_time_of_day(today: datetime.datetime, now: float) -> float:
    """A run that starts late must not get a window of almost a day."""
    times = [(today + datetime.timedelta(days=days)).timestamp() for days in (-1, 0, 1)]
    if any(0 <= now - one <= _JUST_PASSED_HOURS * 3600 for one in times):
        following = datetime.datetime.fromtimestamp(min(one for one in times if one > now))
        raise MitigationError(
            f"{today:%H:%M} passed within the last {_JUST_PASSED_HOURS} hours, so that window is over. "
            f"If you mean the next one, give its date too: '{following:%Y-%m-%d %H:%M}'."
        )
    return min(one for one in times if one > now)


def date(value: object) -> str:
    """A day in ISO form, from any spelling that can mean only one."""
    typed = _TIME_OF_DAY.sub("", sentence(value).lower())
    days = set()
    for year, month, day in _readings(typed):
        with suppress(ValueError):
            days.add(datetime.date(year, month, day).isoformat())
    if len(days) > 1:
        raise MitigationError(f"{shown(value)} could be {' or '.join(sorted(days))}. Write the one you mean that way.")
    if not days:
        raise MitigationError(f"{shown(value)} is not a date. Write year-month-day in full, such as 2027-06-30.")
    return days.pop()


def _readings(typed: str) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text could stand for."""
    compact = re.fullmatch(r"(2\d{3})(\d\d)(\d\d)", typed)
    if match := compact or re.fullmatch(r"(\d{4})[-/. ](\d\d?)[-/. ](\d\d?)", typed):
        return [(int(match[1]), int(match[2]), int(match[3]))]
    if match := re.fullmatch(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4})", typed):
        one, other, year = map(int, match.groups())
        return [(year, one, other), (year, other, one)]
    parts = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", typed))
    years = [int(part) for part in parts if re.fullmatch(r"\d{4}", part)]
    days = [int(part) for part in parts if re.fullmatch(r"\d\d?", part)]
    months = [n for part in parts for n, name in enumerate(_MONTHS.split(), 1) if part[2:] and name.startswith(part)]
    if len(parts) == 3 and years and months and days:
        return [(years[0], months[0], days[0])]
    return []
