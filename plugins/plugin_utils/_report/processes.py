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

_Result = TypeVar("_Result")

# For fewer, starting a process takes about as long as it saves.
FEWEST_HOSTS_EACH = 250
# With more, most of the time goes on taking in their results.
_MOST_PROCESSES = 4


def processes_for(hosts: int) -> int:
    return max(1, min(hosts // FEWEST_HOSTS_EACH, os.cpu_count() or 1, _MOST_PROCESSES))


def side_by_side(jobs: Sequence[Callable[[], _Result]], hosts: int) -> list[_Result]:
    """The first job runs here. With enough hosts, each other one runs in a fork, whose changes to objects are lost.

    A job whose fork fails or is killed runs again here. So any error is the one that a single process would raise.
    """
    with contextlib.ExitStack() as forks:
        if processes_for(hosts) > 1:
            jobs = [jobs[0], *(forks.enter_context(_forked(job)) for job in jobs[1:])]
        return [job() for job in jobs]


@contextlib.contextmanager
def _forked(job: Callable[[], _Result]) -> Iterator[Callable[[], _Result]]:
    """Gives the function that waits for the result."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def result() -> _Result:
        with contextlib.suppress(EOFError, OSError):
            received: _Result = reader.recv()
            return received
        return job()

    process = multiprocessing.get_context("fork").Process(target=_send, args=(job, reader, writer))
    with writer, contextlib.suppress(OSError):
        process.start()
    try:
        yield result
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
