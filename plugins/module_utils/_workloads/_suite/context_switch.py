# SPDX-License-Identifier: GPL-3.0-or-later
"""Two processes on one CPU pass a byte back and forth, so every pass changes the address space."""

import functools
import os
from itertools import repeat

from ..bench import Bench
from ..built_in import BuiltIn, exhaust
from ..workload import Metric


class ContextSwitch(BuiltIn):
    metric = Metric("switches", "switches/s")
    units_per_step = 2

    def prepare(self, bench: Bench) -> None:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        (asked, self._ask), (self._answered, answer) = os.pipe(), os.pipe()
        if os.fork() == 0:
            try:
                os.close(self._ask)
                exhaust(map(os.write, repeat(answer), iter(functools.partial(os.read, asked, 1), b"")))
            finally:
                os._exit(0)
        os.close(asked)
        os.close(answer)

    def repeat(self, steps: int) -> None:
        writes = map(os.write, repeat(self._ask, steps), repeat(b"x"))
        exhaust(map(os.read, repeat(self._answered), writes))


WORKLOAD = ContextSwitch
