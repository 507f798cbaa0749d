# SPDX-License-Identifier: GPL-3.0-or-later
"""The process table, and waiting for children without polling."""

import contextlib
import os
import signal
from typing import Dict, Iterator, List, NamedTuple, Set

_PF_KTHREAD = 0x00200000


class Process(NamedTuple):
    parent: int
    ticks: int  # Its CPU time, with that of the children it has waited for.


def read_processes() -> Dict[int, Process]:
    """Every process but the kernel's own threads."""
    table = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(1024).rpartition(b")")[2].split()
            if not int(fields[6]) & _PF_KTHREAD:
                table[int(name)] = Process(int(fields[1]), sum(map(int, fields[11:15])))
    return table


def descendants(table: Dict[int, Process], ancestor: int) -> Set[int]:
    children: Dict[int, List[int]] = {}
    for pid, process in table.items():
        children.setdefault(process.parent, []).append(pid)
    found = children.pop(ancestor, [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return set(found)


@contextlib.contextmanager
def signal_pipe(*numbers: int) -> Iterator[int]:
    """A descriptor from which each of these signals can be read as a byte, so that one poll() waits for everything."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    earlier_pipe = signal.set_wakeup_fd(writer)
    earlier = {number: signal.signal(number, lambda *__: None) for number in numbers}
    try:
        yield reader
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(earlier_pipe)
        os.close(reader)
        os.close(writer)
