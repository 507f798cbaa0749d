# SPDX-License-Identifier: GPL-3.0-or-later
"""Where runs keep their state on a host, and what enforcement remembers there for a rollback and the next window."""

import contextlib
import json
import os
from typing import TYPE_CHECKING, Any, Dict, Mapping, Optional, cast

from .._errors import MitigationError
from .._host import Host
from .._record import FORMAT

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import Approval
    from ...plugin_utils._model.records import Memory

STATE_FOLDER = "/var/lib/specfleet"


def load_state(host: Host, name: str) -> Optional[Dict[str, Any]]:
    path = f"{STATE_FOLDER}/{name}.json"
    if not host.exists(path):
        return None
    try:
        state = json.loads(host.read(path) or "")
        written_in = int(state["format"])
    except (ValueError, TypeError, KeyError) as error:
        raise MitigationError(f"{path} on the host is damaged or unreadable. Inspect it, then delete it.") from error
    if written_in > FORMAT:
        raise MitigationError(f"{path} on the host has format {written_in}. Upgrade specfleet.mitigations.")
    return dict(state)


def save_state(host: Host, name: str, state: Mapping[str, object]) -> None:
    host.write(f"{STATE_FOLDER}/{name}.json", json.dumps(dict(state, format=FORMAT), indent=1, sort_keys=True) + "\n")


def remove_state(host: Host, file_name: str) -> None:
    host.remove(f"{STATE_FOLDER}/{file_name}")
    # It stays while anything else is in it.
    with contextlib.suppress(OSError):
        os.rmdir(host.path(STATE_FOLDER))


def read_memory(host: Host) -> "Memory":
    stored = load_state(host, "enforcement") or {}
    return {
        "managed": stored.get("managed", {}),
        "last": stored.get("last"),
        "hold": stored.get("hold"),
        "undone": stored.get("undone"),
    }


def write_memory(host: Host, memory: "Memory") -> None:
    if any(memory.values()):
        save_state(host, "enforcement", memory)
    else:
        remove_state(host, "enforcement.json")


def read_approval(host: Host) -> Optional["Approval"]:
    """A damaged one approves nothing, and must not keep a host from being restored."""
    with contextlib.suppress(MitigationError, KeyError):
        stored = load_state(host, "approval") or {}
        return cast("Approval", {key: stored[key] for key in ("digest", "changes", "passed", "revision", "hold")})
    return None
