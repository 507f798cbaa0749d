# SPDX-License-Identifier: GPL-3.0-or-later
"""One process writes 512 bytes to a pipe and reads them back: system calls that copy data, with no switch."""

import os
from itertools import repeat

from ..bench import Bench
from ..built_in import BuiltIn, exhaust
from ..workload import Metric


class Pipe(BuiltIn):
    metric = Metric("messages", "messages/s")

    def prepare(self, bench: Bench) -> None:
        self._reader, self._writer = os.pipe()

    def repeat(self, steps: int) -> None:
        writes = map(os.write, repeat(self._writer, steps), repeat(bytes(512)))
        exhaust(map(os.read, repeat(self._reader), writes))


WORKLOAD = Pipe
