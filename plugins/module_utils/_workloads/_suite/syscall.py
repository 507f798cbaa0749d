# SPDX-License-Identifier: GPL-3.0-or-later
"""getppid(), which does next to nothing: the cost of entering and leaving the kernel."""

import os
from itertools import repeat, starmap

from ..built_in import BuiltIn, exhaust
from ..workload import Metric


class Syscall(BuiltIn):
    metric = Metric("calls", "calls/s")

    def repeat(self, steps: int) -> None:
        exhaust(starmap(os.getppid, repeat((), steps)))


WORKLOAD = Syscall
