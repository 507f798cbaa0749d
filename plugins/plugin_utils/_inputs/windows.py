# SPDX-License-Identifier: GPL-3.0-or-later
"""Change windows that come back every day or week, such as `Mon-Fri 22:00-04:00 Europe/Berlin`."""

import re
import zoneinfo
from datetime import datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from ...module_utils._convert import Invalid, shown
from ...module_utils._errors import MitigationError

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CLOCK = r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])"
_WINDOW = re.compile(rf"([A-Za-z, -]*?) ?{_CLOCK} ?- ?{_CLOCK}(?: (\S+))?")


class Window(NamedTuple):
    # On which it opens. Monday is 0.
    days: set[int]
    start: time
    end: time
    zone: tzinfo


def parse_windows(value: object) -> list[Window]:
    parts = [" ".join(part.split()) for part in re.split(r"[;\n]", str(value or "").replace("\N{EN DASH}", "-"))]
    found = [_WINDOW.fullmatch(part) for part in parts if part]
    if not found or not all(found):
        raise Invalid("windows such as '22:00-04:00' or 'Sat,Sun 08:00-20:00 Europe/Berlin'", value)
    return [_window(*one.groups()) for one in found if one]


def _window(days: str, hour: str, minute: str, end_hour: str, end_minute: str, zone: str | None) -> Window:
    start, end = time(int(hour) % 24, int(minute)), time(int(end_hour) % 24, int(end_minute))
    try:
        where = timezone.utc if (zone or "UTC").upper() == "UTC" else zoneinfo.ZoneInfo(str(zone))
    except (KeyError, ValueError, OSError) as error:
        raise MitigationError(f"{shown(zone)} is no time zone here. Give one such as Europe/Berlin.") from error
    return Window(_days(days), start, end, where)


def _days(text: str) -> set[int]:
    days: set[int] = set()
    for span in re.sub(r" ?- ?", "-", text).replace(",", " ").split():
        first, last = _day(span.partition("-")[0]), _day(span.rpartition("-")[2])
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return days or set(range(7))


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) > 1 and name.startswith(word.lower()):
            return number
    raise MitigationError(f"{shown(word)} is no day of the week. Write Mon, Tue and so on.")


def next_window(windows: list[Window], now: float, used_until: float) -> tuple[datetime, datetime]:
    """The start and end of the first that has not been used and is still at least half to come."""
    coming = []
    for window in windows:
        today = datetime.fromtimestamp(now, window.zone).date()
        for day in (today + timedelta(days=days) for days in range(-1, 15)):
            start = datetime.combine(day, window.start, window.zone)
            end = datetime.combine(day + timedelta(days=window.end <= window.start), window.end, window.zone)
            is_fresh = end.timestamp() > used_until and 2 * now <= start.timestamp() + end.timestamp()
            if day.weekday() in window.days and is_fresh:
                coming.append((start, end))
    return min(coming)
