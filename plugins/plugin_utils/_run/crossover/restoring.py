# SPDX-License-Identifier: GPL-3.0-or-later
"""Restoring the hosts that a dead crossover has left serving in their trials."""

import time

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.records import AskedBoot, PlanRecord, of_kind
from ..batches import hooks
from ..batches.sequence import BootSequence
from ..context import HostContext
from ..remote import Remote


def is_serving_in_trial(host: HostContext) -> bool:
    runs = host.survey["runs"]
    plans = of_kind((record for journal in runs["journals"].values() for record in journal), PlanRecord)
    return runs["in_trial"] and "drained" not in runs["left"] and any(plan.get("design") for plan in plans)


def hold_timer(host: HostContext) -> None:
    """It must not fire while the restore has another host out. All are put off alike, and so stay apart."""
    if not hooks.parts(host.settings, "drain"):
        raise MitigationError(
            "A crossover has left it serving traffic in a trial boot. Give the hooks of that run, so that it is "
            "drained before its reboot. Otherwise its return timer reboots it."
        )
    if not (host.consent or host.ansible.check_mode):
        raise MitigationError(
            "A crossover has left it serving traffic in a trial boot. Run this again with mitigation_reboot_ok=true."
        )
    lock = host.survey["runs"]["lock"]
    if lock and host.consent:
        whole_restore = len(host.scratch.hosts.get()) * host.settings["reboot_timeout"]
        remote = Remote(host, max(0, lock["expires"] - time.time()) + whole_restore)
        remote.call(steps.claim, named_run=host.settings["resume"], drained=False)


class ServingSequence(BootSequence):
    def way_back(self) -> AskedBoot | None:
        """A refused drain may mean that this is the last host to serve."""
        return None if any(one["hook"] == "drain" for one in self.history.failures) else super().way_back()
