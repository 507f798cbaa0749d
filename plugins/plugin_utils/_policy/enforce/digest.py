# SPDX-License-Identifier: GPL-3.0-or-later
"""What an approval binds: each host's change, and the digest of them all."""

import hashlib
import json
from collections.abc import Mapping

from ..._model.policy import BoundChange, WantedChange


def bound(changes: Mapping[str, WantedChange]) -> dict[str, BoundChange]:
    """Exactly what would be done. Hosts with nothing to do, and the wording of reasons, do not count."""
    return {
        host: {
            "before": change["before"],
            "after": change["after"],
            "write": bool(change["write"]),
            "reboot": bool(change["reboot"]),
            "activates": change.get("activates", []),
        }
        for host, change in changes.items()
        if change["write"] or change["reboot"]
    }


def digest(changes: Mapping[str, BoundChange]) -> str:
    steps = [
        [host, one["before"], one["after"], one["write"], one["reboot"], *one["activates"]]
        for host, one in sorted(changes.items())
    ]
    # The prefix keeps YAML from ever reading it as a number.
    return "d" + hashlib.sha256(json.dumps(steps).encode()).hexdigest()[:19]


def is_part_of(change: BoundChange, approved: BoundChange) -> bool:
    """The change itself, or what is left of it after it was staged or cut short."""
    return (
        change["after"] == approved["after"]
        and change["before"] in (approved["before"], approved["after"])
        and change["write"] <= approved["write"]
        and change["reboot"] <= approved["reboot"]
        and set(change["activates"]) <= set(approved["activates"])
    )
