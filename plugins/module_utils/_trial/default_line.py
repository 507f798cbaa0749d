# SPDX-License-Identifier: GPL-3.0-or-later
"""Changing the default line in a run. Wherever that is cut short, the host still knows the line to roll back to."""

import syslog
from typing import TYPE_CHECKING, List, Sequence

from .. import _cmdline as cmdline
from .._boot.line_edit import differing_tokens
from .._boot.stack import BootStack
from .._errors import MitigationError, Refusal
from .._host import Host
from .._secrets import mask, unmask
from .self_reset import without_trial_tokens
from .state import read_memory, write_memory

if TYPE_CHECKING:
    from ...plugin_utils._model.records import DefaultChange


def change_default(host: Host, stack: BootStack, change: "DefaultChange", waivers: Sequence[str]) -> None:
    from .._boot.persist import set_line

    if not change["undoing"]:
        require_planned_line(stack, change["old"])
    earlier = read_memory(host)
    if change["remember_first"]:
        write_memory(host, change["memory"])
    try:
        if change["write"]:
            set_line(host, stack, _wanted_line(stack, change), waivers=waivers)
    except MitigationError:
        if change["remember_first"] and stack.holds(change["old"]):
            write_memory(host, earlier)
        raise
    write_memory(host, change["memory"])
    if host.is_live:
        syslog.openlog("specfleet.mitigations", 0, syslog.LOG_AUTH)
        syslog.syslog(syslog.LOG_NOTICE, " ".join(mask(change["message"]).split()))


def _wanted_line(stack: BootStack, change: "DefaultChange") -> str:
    """What somebody else has changed on the line in the meantime stays."""
    now = stack.default_line()
    if _same(change["old"], now) or _same(change["new"], now):
        return unmask(change["new"], now)
    return cmdline.edit(now, change["add"], drop=lambda token: token in change["remove"])


def require_planned_line(stack: BootStack, planned: str) -> None:
    now = stack.default_line()
    if not _same(planned, now):
        raise Refusal(f"The default entry's line changed during the run, from '{planned}' to '{now}'. Start a new run.")


def _same(one: str, other: str) -> bool:
    return not (absent_tokens(one, other) or absent_tokens(other, one))


def is_running(stored: str, running: str) -> bool:
    """Whether a boot has the stored line and nothing else. Nobody can tell what a loader's variable added."""
    others = differing_tokens(stored, without_trial_tokens(running))
    return not absent_tokens(stored, running) and (not others or "$" in stored)


def absent_tokens(expected: str, line: str) -> List[str]:
    """The tokens of `expected` that `line` lacks, but for those which loaders and kernel hooks add or expand."""
    expected, line = mask(expected), mask(line)
    return [
        token
        for token in cmdline.kernel_tokens(expected)
        if not (cmdline.contains(line, token) or "$" in token or token.startswith(("panic=-1", "systemd.machine_id=")))
    ]
