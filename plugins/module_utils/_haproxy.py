# SPDX-License-Identifier: GPL-3.0-or-later
"""One server of a running HAProxy, through its admin socket."""

import csv
import socket
import time
from typing import Callable, Dict, List, Mapping, NamedTuple, Sequence

from ._errors import MitigationError

_PAUSE_SECONDS = 0.25
# Bits of srv_admin_state and srv_check_state in `show servers state`.
_FORCED_MAINTENANCE, _DISABLED_IN_FILE, _FORCED_DRAIN = 0x01, 0x04, 0x08
_CHECK_ENABLED = 0x04
# Of srv_op_state: in its slow start, and running.
_RUNNING = ("1", "2")


class _Entry(NamedTuple):
    """A server in one backend."""

    backend: str
    name: str
    # As an administrator has set it: ready, drain or maint.
    state: str
    is_checked: bool
    is_running: bool
    takes_traffic: bool
    connections: int


class Server:
    def __init__(self, path: str, name: str, backends: Sequence[str]) -> None:
        self._path, self._name, self._backends = path, name, backends
        self.changed = False

    def states(self) -> Dict[str, str]:
        if self._ask("show cli level").strip() != "admin":
            raise MitigationError(f"{self._path} cannot change a server's state. Give it 'level admin' in haproxy.cfg.")
        return {
            one.backend: "down" if one.state == "ready" and not one.is_running else one.state for one in self._own()
        }

    def drain(self, min_servers: int) -> None:
        entries, own = self._entries(), self._own()
        for one in own:
            others = sum(
                other.takes_traffic for other in entries if other.backend == one.backend and other.name != one.name
            )
            if one.takes_traffic and others < min_servers:
                raise MitigationError(
                    f"Without {self._name}, the backend {one.backend} would have {others} working servers, "
                    f"and min_servers is {min_servers}."
                )
        self._set_states({one.backend: "drain" for one in own if one.state == "ready"})

    def disable(self, seconds: int) -> None:
        """A draining server still gets the clients that stick to it, so only maintenance makes a reboot safe."""
        self._wait(lambda one: not one.connections, seconds, "still has connections")
        self._set_states({one.backend: "maint" for one in self._own()})
        # One may have come in between.
        self._wait(lambda one: not one.connections, seconds, "still has connections")

    def restore(self, before: Mapping[str, str], seconds: int) -> None:
        """HAProxy takes a server that leaves maintenance for healthy, so it is first made to prove that."""
        for one in self._own():
            if one.state == "maint" and before[one.backend] != "maint":
                self._set(one.backend, "state drain", *(["health down"] if one.is_checked else []))
        self._wait(lambda one: one.is_running or before[one.backend] != "ready", seconds, "fails its health check")
        self._set_states({backend: "ready" if state == "down" else state for backend, state in before.items()})

    def _set_states(self, wanted: Mapping[str, str]) -> None:
        for one in self._own():
            if wanted.get(one.backend, one.state) != one.state:
                self._set(one.backend, f"state {wanted[one.backend]}")
        for one in self._own():
            if wanted.get(one.backend, one.state) != one.state:
                raise MitigationError(
                    f"{one.backend}/{one.name} is in the state {one.state}, not {wanted[one.backend]}."
                )

    def _set(self, backend: str, *settings: str) -> None:
        """Only names that HAProxy itself has listed get here."""
        self.changed = True
        answer = self._ask("; ".join(f"set server {backend}/{self._name} {setting}" for setting in settings)).strip()
        if answer:
            raise MitigationError(f"HAProxy refused to change {backend}/{self._name}: {answer}")

    def _wait(self, is_done: Callable[[_Entry], bool], seconds: int, complaint: str) -> None:
        deadline = time.monotonic() + seconds
        while True:
            waiting = [one.backend for one in self._own() if not is_done(one)]
            if not waiting:
                return
            if time.monotonic() >= deadline:
                raise MitigationError(f"After {seconds} s, {waiting[0]}/{self._name} {complaint}.")
            time.sleep(_PAUSE_SECONDS)

    def _own(self) -> List[_Entry]:
        own = {one.backend: one for one in self._entries() if one.name == self._name}
        missing = [backend for backend in self._backends if backend not in own]
        if missing or not own:
            where = f"the backend {missing[0]}" if missing else "any backend"
            raise MitigationError(
                f"HAProxy has no server {self._name} in {where}. Give its name in haproxy.cfg as the option 'server'."
            )
        return [own[backend] for backend in self._backends or own]

    def _entries(self) -> List[_Entry]:
        # Each table starts with "# " and its columns' names; the first has a line with its version before that.
        settings = csv.DictReader(self._ask("show servers state").partition("# ")[2].splitlines(), delimiter=" ")
        counters = csv.DictReader(self._ask("show stat -1 4 -1").partition("# ")[2].splitlines())
        sessions = {(row["pxname"], row["svname"]): int(row["scur"]) + int(row["qcur"] or 0) for row in counters}
        return [_entry(row, sessions.get((row["be_name"], row["srv_name"]), 0)) for row in settings]

    def _ask(self, command: str) -> str:
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(30)
                connection.connect(self._path)
                connection.sendall(f"{command}\n".encode())
                with connection.makefile(encoding="utf-8", errors="replace") as answer:
                    return answer.read()
        except OSError as error:
            raise MitigationError(
                f"HAProxy does not answer on {self._path} ({error.strerror or error}). "
                "Give the path of its 'stats socket' as the option 'socket'."
            ) from error


def _entry(row: Mapping[str, str], connections: int) -> _Entry:
    admin, is_running = int(row["srv_admin_state"]), row["srv_op_state"] in _RUNNING
    return _Entry(
        backend=row["be_name"],
        name=row["srv_name"],
        state="maint" if admin & _FORCED_MAINTENANCE else "drain" if admin & _FORCED_DRAIN else "ready",
        is_checked=bool(int(row["srv_check_state"]) & _CHECK_ENABLED),
        is_running=is_running,
        takes_traffic=is_running and not admin & ~_DISABLED_IN_FILE and int(row["srv_uweight"]) > 0,
        connections=connections,
    )
