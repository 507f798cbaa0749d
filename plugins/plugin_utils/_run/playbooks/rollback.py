# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_rollback.yml, which needs no policy: the host remembers its last change."""

from ....module_utils import _cmdline as cmdline
from ....module_utils._errors import Refusal
from ....module_utils._record import timestamp
from ..._model.policy import WantedChange
from ..._model.records import Memory
from ..._model.report import Report
from ..._policy.tokens import difference
from ..context import HostContext
from . import next_step
from .changing import Changing, leave_alone


class Rollback(Changing):
    is_new_line = False

    def returns_to_proven_line(self, host: HostContext, change: WantedChange) -> bool:
        last = host.survey["runs"]["memory"]["last"]
        return last is not None and last.get("has_run", False) and change["after"] == last["before"]

    def decide(self, host: HostContext) -> tuple[WantedChange, Memory] | None:
        found, memory = host.survey, host.survey["runs"]["memory"]
        line, running = found["boot"]["lines"]["default"], found["facts"]["kernel"]["cmdline"] or ""
        last = memory["last"] or memory["undone"]
        back, ours = difference(last["after"], last["before"]) if last else ([], [])

        def is_undone_in(one: str) -> bool:
            return [token for token in back + ours if cmdline.contains(one, token)] == back

        # An earlier rollback may have set the line, and been staged or cut short before its reboot.
        owes_reboot = line and is_undone_in(line) and not is_undone_in(running)
        if not last or not (memory["last"] or owes_reboot):
            leave_alone(host, "unchanged", "No enforcement has changed this host, or it is rolled back already.")
            return None
        if line is None:
            raise Refusal(" ".join(found["boot"]["change_refusals"]))
        if line == last["after"]:
            wanted = last["before"]
        else:
            # What somebody else has changed on the line since then stays.
            wanted = line if is_undone_in(line) else cmdline.edit(line, back, lambda token: token in ours)
        add, remove = difference(line, wanted)
        change: WantedChange = {
            "before": line,
            "after": wanted,
            "add": add,
            "remove": remove,
            "managed": last["managed"],
            "write": wanted != line or found["runs"]["half_written"],
            "reboot": not is_undone_in(running),
            "reasons": ["This undoes the last enforcement, and holds the host against the next one."],
        }
        hold = f"on {timestamp()} by {host.run.owner}" if memory["last"] else memory["hold"]
        return change, {"managed": last["managed"], "last": None, "hold": hold, "undone": last}

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        return next_step.after_rollback(first, hosts, report)
