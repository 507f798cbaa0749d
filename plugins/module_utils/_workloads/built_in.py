# SPDX-License-Identifier: GPL-3.0-or-later
"""The workloads that need only Python.

Their loops are chains of iterators, which run in C: bytecode between two system calls would hide the kernel's share.
"""

import collections
import functools
import gc
import mmap
import os
import signal
import sys
import time
from itertools import repeat, starmap
from typing import TYPE_CHECKING, ClassVar, Iterable

from .bench import Bench
from .workload import Figures, Metric, Workload

if TYPE_CHECKING:
    from ...plugin_utils._model.records import Category

# Too few to fill a huge page, which would turn hundreds of faults into one.
_PAGES = 256
_MODULUS = 2**521 - 1


def exhaust(steps: Iterable[object]) -> None:
    collections.deque(steps, maxlen=0)


class BuiltIn(Workload):
    tool = "built-in"
    category: ClassVar["Category"] = "micro"
    metric: ClassVar[Metric]
    units_per_step: ClassVar[float] = 1

    def repeat(self, steps: int) -> None:
        raise NotImplementedError

    def version(self, bench: Bench) -> str:
        return "Python " + sys.version.split()[0]

    def run(self, bench: Bench) -> Figures:
        gc.disable()
        done, batch, elapsed = 0, 1, 0.0
        began = time.perf_counter()
        while elapsed < self.seconds:
            self.repeat(batch)
            done += batch
            elapsed = time.perf_counter() - began
            # Batches grow to a fiftieth of the run, so that reading the clock costs nothing on any host.
            batch = max(1, min(2 * batch, int(done / elapsed * self.seconds / 50)))
        return [(self.metric, done * self.units_per_step / elapsed)]


class Syscall(BuiltIn):
    """getppid(), which does next to nothing: the cost of entering and leaving the kernel."""

    metric = Metric("calls", "calls/s")

    def repeat(self, steps: int) -> None:
        exhaust(starmap(os.getppid, repeat((), steps)))


class ContextSwitch(BuiltIn):
    """Two processes on one CPU pass a byte back and forth, so every pass changes the address space."""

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


class PageFault(BuiltIn):
    """Maps fresh memory and touches each page once."""

    metric = Metric("faults", "faults/s")
    units_per_step = _PAGES

    def repeat(self, steps: int) -> None:
        marks = b"x" * _PAGES
        for __ in range(steps):
            with mmap.mmap(-1, _PAGES * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
                memory[:: mmap.PAGESIZE] = marks


class ProcessCreation(BuiltIn):
    """fork(), exit and wait: page tables are built and torn down each time."""

    metric = Metric("processes", "processes/s")

    def repeat(self, steps: int) -> None:
        for __ in range(steps):
            child = os.fork()
            if child == 0:
                os._exit(0)
            os.waitpid(child, 0)


class Compute(BuiltIn):
    """The control: long multiplication in a few cache lines, which never enters the kernel."""

    category = "control"
    metric = Metric("powers", "powers/s")

    def repeat(self, steps: int) -> None:
        exhaust(map(pow, repeat(3**300, steps), repeat(65537), repeat(_MODULUS)))


class Interpreter(BuiltIn):
    """The one loop that is bytecode. An interpreter reads what it has just stored, and jumps through a table."""

    metric = Metric("loops", "loops/s")

    def repeat(self, steps: int) -> None:
        table, total = list(range(64)), 0
        for step in range(steps):
            total = (total + table[step & 63]) & 127
            table[total & 63] = total


class Pipe(BuiltIn):
    """One process writes 512 bytes to a pipe and reads them back: system calls that copy data, with no switch."""

    metric = Metric("messages", "messages/s")

    def prepare(self, bench: Bench) -> None:
        self._reader, self._writer = os.pipe()

    def repeat(self, steps: int) -> None:
        writes = map(os.write, repeat(self._writer, steps), repeat(bytes(512)))
        exhaust(map(os.read, repeat(self._reader), writes))


class Signal(BuiltIn):
    """A process signals itself and catches the signal: the kernel saves and restores its registers each time."""

    metric = Metric("signals", "signals/s")

    def prepare(self, bench: Bench) -> None:
        # slice takes any two arguments and runs no bytecode: the cheapest handler there is.
        signal.signal(signal.SIGUSR1, slice)

    def repeat(self, steps: int) -> None:
        exhaust(map(os.kill, repeat(os.getpid(), steps), repeat(int(signal.SIGUSR1))))
