# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns that need no reboot: one call enters a period of the running boot, or leaves the last one."""

import os

from ....module_utils._trial import steps
from ..._model.records import ArrivedRecord, AskedBoot, ClaimedRecord, ReleasedRecord, of_kind
from ..context import TaskResult
from ..remote import Remote
from . import hooks, progress_lines
from .boot_history import boots_in
from .sequence import HOME, BootSequence

LEAVE: AskedBoot = {"purpose": "home", "description": "checking that the host is as it was found", "switches": {}}


class WithinBoot(BootSequence):
    """Its boots are periods, which have `switches`. By itself it only leads home, on a host whose loader is unknown."""

    rereads_boot_files = False

    def remaining(self) -> list[AskedBoot]:
        return [] if self.asked_for("home") else [LEAVE]

    def turns(self) -> int:
        """Where switches will not go back, a reboot follows."""
        return len(self.remaining()) + 2 * self.changes_host()

    def changes_host(self) -> bool:
        return self.host.survey["runs"]["in_trial"]

    def turn_without_boot(self) -> TaskResult | None:
        boot = self.next_boot()
        return self._enter(boot) if boot and "switches" in boot else None

    def _enter(self, boot: AskedBoot) -> TaskResult:
        host, history, timeout = self.host, self.history, self.host.settings["reboot_timeout"]
        has_failed, marker = bool(history.failures), os.urandom(6).hex() if boot["switches"] else None
        progress_lines.say_boot(self, boot)
        history.add({"kind": "asked", "boot": boot, "marker": marker, "after_failure": has_failed})
        remote = Remote(host, timeout + self.unattended_seconds(boot), patience=timeout if has_failed else 0)
        arrival = remote.call(
            steps.enter_period,
            # After a failure, any boot of the default entry will do.
            in_boot=None if has_failed else history.latest(ClaimedRecord)["boot_id"],
            switches=boot["switches"],
            exposes=boot.get("exposes", False),
            start_up_seconds=timeout,
        )
        history.add({"kind": "armed", "reboot": False, "boot_id": arrival["boot_id"]})
        history.add(
            {"kind": "arrived", "purpose": boot["purpose"], "boot_id": arrival["boot_id"], "trial": bool(marker)}
        )
        jobs = self.arrived(boot, arrival)
        health = hooks.hand_out(host, "health", boot, sum(job["limit"] for job in jobs))
        return {"changed": bool(marker), "jobs": jobs} | health

    def way_back(self) -> AskedBoot | None:
        if self.arrived_home() or not (self.boots() or self.is_away()):
            return None
        if not self.tried_way_back():
            return LEAVE
        is_stuck = "in_trial" in self.history.left and self.history.failures[-1]["status"] == "failed"
        return HOME if is_stuck and self.changes_host() and self.boots()[-1].asked != HOME else None

    def left_default(self) -> bool:
        boots = boots_in(self.history.since(ReleasedRecord))
        return super().left_default() or any(boot.asked.get("switches") and not boot.was_refused() for boot in boots)

    def arrived_home(self) -> bool:
        """A period that switches nothing is of the default entry too, but the host has been under load since."""
        arrivals = (record for boot in self.boots()[-1:] for record in of_kind(boot.sequel, ArrivedRecord))
        return any(record["purpose"] == "home" for record in arrivals)
