# SPDX-License-Identifier: GPL-3.0-or-later
"""The control: long multiplication in a few cache lines, which never enters the kernel."""

from itertools import repeat

from ..built_in import BuiltIn, exhaust
from ..workload import Metric

_MODULUS = 2**521 - 1


class Compute(BuiltIn):
    category = "control"
    metric = Metric("powers", "powers/s")

    def repeat(self, steps: int) -> None:
        exhaust(map(pow, repeat(3**300, steps), repeat(65537), repeat(_MODULUS)))


WORKLOAD = Compute
