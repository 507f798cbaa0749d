# SPDX-License-Identifier: GPL-3.0-or-later
"""Reaching a guest's web server from this machine, and keeping load on it."""

import collections
import contextlib
import http.client
import json
import socket
import threading


def forward(guest, port):
    """From a port of this machine to the guest's port 8080. Each boot is a new QEMU, which has to be told again."""
    adding = {"command-line": f"hostfwd_add ssh tcp:127.0.0.1:{port}-:8080"}
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(10)
        monitor.connect(str(guest.monitor))
        for command in ({"execute": "qmp_capabilities"}, {"execute": "human-monitor-command", "arguments": adding}):
            monitor.sendall(json.dumps(command | {"id": command["execute"]}).encode() + b"\n")
        return any(b"human-monitor-command" in line for line in monitor.makefile("rb"))


@contextlib.contextmanager
def repeating(action, pause):
    """Counts what the action returns, and its errors."""
    stop, seen = threading.Event(), collections.Counter()

    def repeat():
        while not stop.wait(pause):
            try:
                seen[action()] += 1
            except (OSError, http.client.HTTPException) as error:
                seen[repr(error)] += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()
