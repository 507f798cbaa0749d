# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a host is locked, drained or in a trial, as far as its records tell. In doubt, it is."""

from collections.abc import Iterable, Sequence

from .records import Left, Record

STATES: dict[Left, str] = {"locked": "locked", "drained": "out of service", "in_trial": "in a trial boot"}
_NEEDS: dict[Left, str] = {
    "drained": "your hooks (mitigation_hooks, mitigation_undrain_tasks)",
    "in_trial": "mitigation_reboot_ok=true",
}
# What a claim of release 1.0.0 means, since it does not say.
_LOCKED: list[Left] = ["locked"]


def left_after(records: Iterable[Record]) -> list[Left]:
    """From one host's records, of any runs, in the order that they were saved. Clocks can step back."""
    left: set[Left] = set()
    for record in records:
        if record["kind"] == "state" or record["kind"] == "released":
            left = set(record.get("left", ()))
        elif record["kind"] == "claimed":
            left.update(record.get("left", _LOCKED))
        elif record["kind"] == "asked" and record["marker"]:
            left.add("in_trial")
        elif record["kind"] == "arrived" and not record["trial"]:
            left.discard("in_trial")
    return [state for state in STATES if state in left]


def in_words(left: Sequence[Left]) -> str:
    *others, last = (STATES[state] for state in left)
    return f"{', '.join(others)} and {last}" if others else last


def remedy(left: Sequence[Left]) -> str:
    given = " and ".join(_NEEDS[state] for state in left if state in _NEEDS)
    return f"Run mitigation_restore.yml with {given}." if given else "Run mitigation_restore.yml."
