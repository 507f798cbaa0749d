# SPDX-License-Identifier: GPL-3.0-or-later
from datetime import datetime, timezone

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.windows import next_window, parse_windows


def at(text):
    """In March 2027, whose 26th is a Friday. Europe's clocks go forward on the 28th."""
    return datetime.fromisoformat(f"2027-03-{text}+00:00").timestamp() if text else 0


@pytest.mark.parametrize(
    ("text", "now", "used_until", "expected"),
    [
        ("22:00-04:00", "26 12:00", None, "26 22:00 to 27 04:00"),
        ("22:00-04:00", "26 00:30", None, "25 22:00 to 26 04:00"),
        ("22:00-04:00", "26 03:00", None, "26 22:00 to 27 04:00"),
        ("22:00-04:00", "25 23:00", "26 04:00", "26 22:00 to 27 04:00"),
        ("Mon-Thu 22:00-04:00", "26 12:00", None, "29 22:00 to 30 04:00"),
        (" sat , Sunday  8:00 \N{EN DASH} 24:00 utc\r\n", "26 12:00", None, "27 08:00 to 28 00:00"),
        ("Sun - Mon 01:00-02:00", "28 12:00", None, "29 01:00 to 29 02:00"),
        ("Sat 22:00-04:00 Europe/Berlin", "26 12:00", None, "27 21:00 to 28 02:00"),
        ("22:00-23:00; Fri 13:00-14:00", "26 12:00", None, "26 13:00 to 26 14:00"),
    ],
)
def test_the_next_window(text, now, used_until, expected):
    window = next_window(parse_windows(text), at(now), at(used_until))
    assert " to ".join(f"{moment.astimezone(timezone.utc):%d %H:%M}" for moment in window) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be windows"),
        ("22:00", "must be windows"),
        ("22:00-25:00", "must be windows"),
        ("Sa,Xy 22:00-04:00", "no day of the week"),
        ("22:00-04:00 Mars/Base", "no time zone"),
        ("22:00-04:00 ../../etc/passwd", "no time zone"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(MitigationError, match=message):
        parse_windows(text)
