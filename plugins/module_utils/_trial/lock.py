# SPDX-License-Identifier: GPL-3.0-or-later
"""One run per host at a time: a lock that names its owner, and expires unless it is renewed."""

import contextlib
import fcntl
import os
import time
from typing import TYPE_CHECKING, Iterator, Optional, cast

from .._errors import MitigationError, Refusal
from .._host import Host
from .._record import timestamp
from .state import STATE_FOLDER, load_state, remove_state, save_state

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import Lease, Lock


class LockLost(MitigationError):
    """Someone else has the host now, so this run must not touch it again."""


def read_lock(host: Host) -> Optional["Lock"]:
    lock = load_state(host, "lock")
    return cast("Lock", dict(lock, expired=lock["expires"] < time.time())) if lock else None


def busy_message(lock: "Lock") -> str:
    holder, named = f"Run {lock['run']} ({lock['owner']})", f"mitigation_resume={lock['run']}"
    resume = f"resume it with {named}, or " if lock["playbook"] == "ab" else ""
    restore = "run mitigation_restore.yml with your hooks"
    if lock["expired"]:
        return f"{holder} never finished here, so the host may be out of service: {resume}{restore}."
    until = timestamp(lock["expires"])
    return f"{holder} holds this host until {until}. Wait for it; if it is dead, {resume}{restore} and {named}."


def is_busy(lock: Optional["Lock"], *own_runs: Optional[str]) -> bool:
    """A run takes over its own lock, that of a run which the operator names, and anybody's expired one."""
    return lock is not None and lock["run"] not in own_runs and not lock["expired"]


def can_hold(lease: "Lease") -> bool:
    """A run without root writes nothing. It only keeps away from a host that another run holds."""
    return lease.get("reach") != "nothing"


def take_lock(host: Host, lease: "Lease", named_run: Optional[str] = None) -> None:
    if not can_hold(lease):
        lock = read_lock(host)
        if lock:
            raise Refusal(busy_message(lock))
        return
    with _alone(host):
        lock = read_lock(host)
        if lock and is_busy(lock, lease["run"], named_run):
            raise Refusal(busy_message(lock))
        _write(host, lease)


def require_lock(host: Host, lease: "Lease") -> None:
    lock = read_lock(host)
    if lock is None and not can_hold(lease):
        return
    if lock is None or lock["attempt"] != lease["attempt"]:
        taker = f"Run {lock['run']} ({lock['owner']})" if lock else "Another run"
        raise LockLost(f"{taker} took this host over. Resume this run once the host is free.")


def renew_lock(host: Host, lease: "Lease") -> None:
    with _alone(host):
        require_lock(host, lease)
        _write(host, lease)


def release_lock(host: Host) -> None:
    remove_state(host, "lock.json")


def _write(host: Host, lease: "Lease") -> None:
    holder = {key: value for key, value in lease.items() if key not in ("seconds", "records")}
    save_state(host, "lock", dict(holder, expires=int(time.time() + lease["seconds"])))


@contextlib.contextmanager
def _alone(host: Host) -> Iterator[None]:
    """Two runs that arrive in the same instant must not both find the lock free."""
    parent = host.path(os.path.dirname(STATE_FOLDER))
    os.makedirs(parent, exist_ok=True)
    descriptor = os.open(parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
