# SPDX-License-Identifier: GPL-3.0-or-later
"""Spreads the work on a large fleet's report over the controller's CPUs.

A process pool would not do: it hangs when a worker is killed, or leaves its workers behind when Ansible is.
"""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import TypeVar

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")

# For fewer, starting a process takes about as long as it saves.
FEWEST_HOSTS_EACH = 250
# With more, most of the time goes on taking in their results.
_MOST_PROCESSES = 4
# Enough for the processes to end together, and few enough to be numbered by one byte.
MOST_PARTS = 100


def processes_for(hosts: int) -> int:
    return max(1, min(hosts // FEWEST_HOSTS_EACH, os.cpu_count() or 1, _MOST_PROCESSES))


def shared_out(work: Callable[[_Part], _Result], parts: Sequence[_Part], hosts: int) -> list[_Result]:
    """The result for each of at most MOST_PARTS. With enough hosts forks help, whose changes to objects are lost.

    What a fork took and did not deliver is done again here. So any error is one that a single process would raise.
    """
    # Whoever is free takes the next ticket. Unlike a lock, a pipe cannot be left held by a process that was killed.
    tickets, inlet = os.pipe()
    os.write(inlet, bytes(range(len(parts))))
    os.close(inlet)

    def take_parts() -> dict[int, _Result]:
        return {place: work(parts[place]) for (place,) in iter(lambda: os.read(tickets, 1), b"")}

    with contextlib.ExitStack() as ending:
        ending.callback(os.close, tickets)
        forks = [ending.enter_context(_forked(take_parts)) for __ in range(min(processes_for(hosts), len(parts)) - 1)]
        done = take_parts()
        for fork in forks:
            with contextlib.suppress(EOFError, OSError):
                done.update(fork.recv())
    return [done[place] if place in done else work(part) for place, part in enumerate(parts)]


@contextlib.contextmanager
def _forked(job: Callable[[], object]) -> Iterator[Connection]:
    """Gives the connection on which its result arrives, unless it fails or cannot be started."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_send, args=(job, reader, writer))
    with writer, contextlib.suppress(OSError):
        process.start()
    try:
        yield reader
    finally:
        reader.close()
        if process.pid:
            process.kill()
            process.join()


def _send(job: Callable[[], object], reader: Connection, writer: Connection) -> None:
    # Ansible's handlers only work in its own processes.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    # Otherwise it would wait for ever to send to a parent that was killed.
    reader.close()
    with contextlib.suppress(Exception):
        writer.send(job())
