# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps one guest's QEMU running.

Each reset starts a new QEMU on the same disk and EFI variables. The old one would boot at about half
the speed, because it discards the previous boot's translated code page by page.
"""

import json
import queue
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from .support import LabError, mortal

_RESETS = ("guest-reset", "host-qmp-system-reset")
_START_SECONDS = 60


class Machine:
    def __init__(self, command: list[str], log: Path) -> None:
        self._command = mortal([*command, "-no-reboot", "-qmp", "stdio"])
        self._log = log
        self.power_on()

    @property
    def is_on(self) -> bool:
        return self._keeper.is_alive()

    def power_on(self) -> None:
        self._switched_off = False
        self._starts: queue.Queue[None] = queue.Queue()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)
        self._keeper.start()
        self._await_start()

    def power_off(self) -> None:
        self._switched_off = True
        # Again and again, since the keeper may be starting the next QEMU just now.
        while self.is_on:
            self._process.kill()
            self._keeper.join(0.1)

    def reset(self) -> None:
        self._starts = queue.Queue()
        self._send("system_reset")
        self._await_start()

    def _await_start(self) -> None:
        try:
            self._starts.get(timeout=_START_SECONDS)
        except queue.Empty:
            raise LabError(f"QEMU did not start. See {self._log}.") from None

    def _keep_running(self) -> None:
        while not self._switched_off and self._run_once() in _RESETS:
            pass

    def _run_once(self) -> str | None:
        """Run QEMU to its end, and return the reason that it gave."""
        reason = None
        with (
            self._log.open("wb") as log,
            subprocess.Popen(
                self._command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            ) as self._process,
        ):
            self._send("qmp_capabilities")
            self._starts.put(None)
            assert self._process.stdout
            for line in self._process.stdout:
                if b'"SHUTDOWN"' in line:
                    reason = json.loads(line)["data"]["reason"]
        return reason

    def _send(self, command: str) -> None:
        assert self._process.stdin
        # A QEMU that has ended is reported by whoever waits for it.
        with suppress(BrokenPipeError, ValueError):
            self._process.stdin.write(json.dumps({"execute": command}).encode() + b"\n")
