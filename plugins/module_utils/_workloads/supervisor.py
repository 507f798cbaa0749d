# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a job so that its processes and files are gone afterwards, however it or the module ends.

    module -> supervisor -> worker -> tools and servers

The supervisor has a session of its own, so it outlives a killed module, and it adopts orphans, so that even a daemon
stays its descendant. It sleeps until the worker ends, the module dies, the connection closes or time is up.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import time
import traceback
from typing import TYPE_CHECKING, Callable, Set, Tuple

from .._errors import MitigationError
from .processes import descendants, read_processes, signal_pipe
from .scratch import scratch_folder

if TYPE_CHECKING:
    from ...plugin_utils._model.records import Figures

    class Result(Figures, total=False):
        interrupted: bool
        not_switched: bool
        error_kind: str


_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_STDOUT = 1
# Servers get time to release shared memory, which SIGKILL would leave behind.
_GRACE_SECONDS = 5
_KILL_SECONDS = 30


def supervise(job: Callable[[str], "Result"], parent: str, limit: float, clean_up: Callable[[], None]) -> "Result":
    """The result of job(scratch folder), or an `error`. clean_up() runs once the job's processes are gone."""
    pid, reader = _fork(lambda writer: _supervisor(job, parent, limit, clean_up, writer))
    with open(reader, "rb") as pipe:
        answer = pipe.readline()
    os.waitpid(pid, 0)
    return _decode(answer)


def _fork(body: Callable[[int], "Result"]) -> Tuple[int, int]:
    """Start a child that sends body's result down a pipe as one line."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid:
        os.close(writer)
        return pid, reader
    try:
        os.close(reader)
        try:
            result = body(writer)
        except (MitigationError, OSError) as error:
            result = {"error": str(error), "output": ""}
        except Exception as error:
            # Without the exception's own text, which may quote what a command printed.
            where = "".join(traceback.format_tb(error.__traceback__))
            result = {"error": f"The workload failed unexpectedly: {type(error).__name__}.", "output": where}
        with open(writer, "w", encoding="ascii") as pipe:
            pipe.write(json.dumps(result) + "\n")
    finally:
        os._exit(0)


def _decode(answer: bytes) -> "Result":
    if not answer.endswith(b"\n"):
        return {"error": "The workload was killed, perhaps for lack of memory. See the kernel's log.", "output": ""}
    result: Result = json.loads(answer.decode("ascii"))
    return result


def _supervisor(
    job: Callable[[str], "Result"], parent: str, limit: float, clean_up: Callable[[], None], module: int
) -> "Result":
    os.setsid()
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) != 0:
        raise MitigationError("This kernel or sandbox does not let the module keep track of a workload's processes.")

    left = []
    with signal_pipe(signal.SIGCHLD, *_STOP_SIGNALS) as signals, scratch_folder(parent) as folder:

        def work(__: int) -> "Result":
            os.close(module)
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, *_STOP_SIGNALS):
                signal.signal(number, signal.SIG_DFL)
            return job(folder)

        try:
            worker, answers = _fork(work)
            result = _watch(worker, answers, signals, module, limit)
        finally:
            _end_descendants(signals)
            try:
                clean_up()
            except MitigationError as error:
                left.append(str(error))
    if os.path.lexists(folder) and "error" not in result:
        left.append(f"The scratch folder {folder} could not be removed.")
    if left:
        result.setdefault("notes", []).extend(left)
    return result


def _watch(worker: int, answers: int, signals: int, module: int, limit: float) -> "Result":
    events = select.poll()
    events.register(answers, select.POLLIN)
    events.register(signals, select.POLLIN)
    # With no event asked for, poll() reports only that the far end has gone.
    events.register(module, 0)
    events.register(_STDOUT, 0)
    end = time.monotonic() + limit
    answer = b""
    while time.monotonic() < end:
        ready = dict(events.poll(1000 * min(86400, max(0, end - time.monotonic()))))
        if module in ready or _STDOUT in ready:
            return _interrupted("because the connection to the controller was lost")
        if answers in ready:
            more = os.read(answers, 65536)
            answer += more
            if not more or answer.endswith(b"\n"):
                return _decode(answer)
        elif signals in ready:
            if set(os.read(signals, 4096)) & set(_STOP_SIGNALS):
                return _interrupted("by a signal")
            _reap()
            # A dead worker's own forks may still hold its pipe open.
            if not os.path.exists(f"/proc/{worker}") and not select.select([answers], [], [], 0)[0]:
                return _decode(answer)
    raise MitigationError(f"The workload did not finish within {limit:g} seconds.")


def _interrupted(why: str) -> "Result":
    """Not the workload's own failure, so an experiment measures it again when it is resumed."""
    return {"error": f"The workload was stopped {why}.", "output": "", "interrupted": True}


def _reap() -> bool:
    """Collect the children that have ended, and say whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_descendants(signals: int) -> None:
    for number, patience in ((signal.SIGTERM, _GRACE_SECONDS), (signal.SIGKILL, _KILL_SECONDS)):
        end = time.monotonic() + patience
        told: Set[int] = set()
        while time.monotonic() < end:
            if not _reap():
                return
            for pid in descendants(read_processes(), os.getpid()) - told:
                told.add(pid)
                with contextlib.suppress(OSError):
                    os.kill(pid, number)
            if select.select([signals], [], [], 0.5)[0]:
                os.read(signals, 4096)
    left = ", ".join(map(str, sorted(descendants(read_processes(), os.getpid()))))
    raise MitigationError(f"These processes of the workload could not be ended: {left}. End them by hand.")
