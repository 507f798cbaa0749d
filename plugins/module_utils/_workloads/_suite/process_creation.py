# SPDX-License-Identifier: GPL-3.0-or-later
"""fork(), exit and wait: page tables are built and torn down each time."""

import os

from ..built_in import BuiltIn
from ..workload import Metric


class ProcessCreation(BuiltIn):
    metric = Metric("processes", "processes/s")

    def repeat(self, steps: int) -> None:
        for __ in range(steps):
            child = os.fork()
            if child == 0:
                os._exit(0)
            os.waitpid(child, 0)


WORKLOAD = ProcessCreation
