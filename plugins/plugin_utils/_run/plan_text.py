# SPDX-License-Identifier: GPL-3.0-or-later
"""The parts that all plans have. Like hosts share a line, however many there are."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...module_utils._errors import first_names
from .._model.records import OutcomeRecord
from .context import HostContext
from .run import Run
from .survey import pending_kernel

_NAMES_SHOWN = 6
_LINES_SHOWN = 10


def names(hosts: Sequence[str]) -> str:
    return first_names(hosts, _NAMES_SHOWN)


def grouped(pairs: Iterable[tuple[str, str]], indent: str = "  ", whole: bool = False) -> list[str]:
    """A line for each distinct text, led by the hosts that it is said of."""
    hosts = defaultdict(list)
    for host, text in pairs:
        hosts[text].append(host)
    return [f"{indent}{', '.join(said_of) if whole else names(said_of)}: {text}" for text, said_of in hosts.items()]


def at_most(lines: list[str], whole_list: str) -> list[str]:
    """Reasons that hold an address or a name differ from host to host, so grouping alone does not keep them few."""
    more = len(lines) - _LINES_SHOWN
    return [*lines[:_LINES_SHOWN], f"  ... and {more:,} more in {whole_list}."] if more > 1 else lines


def left_out(hosts: Iterable[HostContext]) -> list[str]:
    reasons = [
        (host.name, "Finished already." if host.history.finished else host.history.latest(OutcomeRecord)["reason"])
        for host in hosts
        if host.history.closed
    ]
    lines = grouped((host, reason) for host, reason in reasons if reason)
    return ["", "Left out:", *at_most(lines, "the report")] if lines else []


def pending_kernels(hosts: Iterable[HostContext]) -> list[str]:
    text = (
        "the first reboot starts Linux {}, which has not run there. A canary goes first, and a failure stops the run."
    )
    lines = grouped((host.name, text.format(kernel)) for host in hosts if (kernel := pending_kernel(host)))
    return ["", "Kernel updates pending:", *lines] if lines else []


def duration(seconds: float) -> str:
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min"


def deadline_lines(run: Run) -> list[str]:
    if run.deadline is None:
        return []
    when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(run.deadline))
    return [f"A host starts only if it can be back in service by {when}."]
