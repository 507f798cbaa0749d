# SPDX-License-Identifier: GPL-3.0-or-later
"""A process signals itself and catches the signal: the kernel saves and restores its registers each time."""

import os
import signal
from itertools import repeat

from ..bench import Bench
from ..built_in import BuiltIn, exhaust
from ..workload import Metric


class Signal(BuiltIn):
    metric = Metric("signals", "signals/s")

    def prepare(self, bench: Bench) -> None:
        # slice takes any two arguments and runs no bytecode: the cheapest handler there is.
        signal.signal(signal.SIGUSR1, slice)

    def repeat(self, steps: int) -> None:
        exhaust(map(os.kill, repeat(os.getpid(), steps), repeat(int(signal.SIGUSR1))))


WORKLOAD = Signal
