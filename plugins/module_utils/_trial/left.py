# SPDX-License-Identifier: GPL-3.0-or-later
"""The three states that a run puts a host in, and must not leave it in."""

from typing import TYPE_CHECKING, Dict, List, Sequence

from .._errors import MitigationError
from .._host import Host
from .._record import timestamp
from .lock import read_lock
from .running import in_trial
from .state import STATE_FOLDER, load_state, remove_state, save_state

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import Lease
    from ...plugin_utils._model.records import Left

# Beside the names of the ready hooks: the user's own task file.
OWN_HOOK = "own"


def read_left(host: Host, armed: bool) -> List["Left"]:
    """A host whose next boot is a trial counts as being in one."""
    states: Dict[Left, bool] = {
        "locked": read_lock(host) is not None,
        "drained": is_drained(host),
        "in_trial": armed or in_trial(host),
    }
    return [state for state, holds in states.items() if holds]


def is_drained(host: Host) -> bool:
    return host.exists(f"{STATE_FOLDER}/drained.json")


def mark_drained(host: Host, lease: "Lease", hooks: Sequence[str]) -> None:
    """Before the drain hook runs. The mark outlives the run, its lock and any reboot, and names the first to drain."""
    new = {"run": lease["run"], "owner": lease["owner"], "since": timestamp()}
    known = drained_by(host)
    if not is_drained(host) or set(hooks) - set(known):
        save_state(host, "drained", dict(load_state(host, "drained") or new, hooks=sorted({*known, *hooks})))


def drained_by(host: Host) -> List[str]:
    """The hooks that have to put the host back. A mark that does not say is from before there were ready ones."""
    try:
        mark = load_state(host, "drained")
    except MitigationError:
        return [OWN_HOOK]
    return list(mark.get("hooks", [OWN_HOOK])) if mark else []


def read_notes(host: Host, name: str) -> Dict[str, object]:
    return dict((load_state(host, "drained") or {}).get("notes", {}).get(name, {}))


def write_notes(host: Host, name: str, notes: Dict[str, object]) -> None:
    mark = load_state(host, "drained")
    if not mark:
        raise MitigationError("No run has marked this host as drained. Keep notes only from a drain hook.")
    save_state(host, "drained", dict(mark, notes={**mark.get("notes", {}), name: notes}))


def mark_in_service(host: Host) -> None:
    remove_state(host, "drained.json")
