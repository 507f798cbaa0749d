# SPDX-License-Identifier: GPL-3.0-or-later
"""Maps fresh memory and touches each page once."""

import mmap

from ..built_in import BuiltIn
from ..workload import Metric

# Too few to fill a huge page, which would turn hundreds of faults into one.
_PAGES = 256


class PageFault(BuiltIn):
    metric = Metric("faults", "faults/s")
    units_per_step = _PAGES

    def repeat(self, steps: int) -> None:
        marks = b"x" * _PAGES
        for __ in range(steps):
            with mmap.mmap(-1, _PAGES * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
                memory[:: mmap.PAGESIZE] = marks


WORKLOAD = PageFault
