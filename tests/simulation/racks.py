# SPDX-License-Identifier: GPL-3.0-or-later
"""A fleet with failure domains, which notes who is out of service together and for how long."""

import time

from tests.simulation.in_process import Killed, QuickFleet

ENFORCE = {"policy": {"rules": [{"name": "isolation", "parameters": ["pti=on"]}]}, "reboot_ok": True}
MEASURE = {"reboot_ok": True, "boots_per_profile": 1}


class RackedFleet(QuickFleet):
    def __init__(self, folder, **domains):
        super().__init__(
            folder, *domains, variables={name: {"mitigation_failure_domains": domains[name]} for name in domains}
        )
        self.reboot_seconds = 0
        # The hook in which the controller is killed.
        self.dies_in = None
        self.drained_in_order = []
        self.last_return = None
        self.forget_outages()

    def forget_outages(self):
        self._out, self._moments = set(), []

    def hook(self, name, hook, boot):
        if hook == self.dies_in:
            raise Killed
        passed = super().hook(name, hook, boot)
        if hook == "drain":
            self.drained_in_order.append(name)
            self._out.add(name)
            self._moments.append(set(self._out))
        elif hook == "undrain" and passed:
            self._out.discard(name)
            self.last_return = time.time()
        return passed

    def reboot(self, name, **how):
        self.wait(self.reboot_seconds)
        super().reboot(name, **how)

    def most_out(self, names):
        return max(len(moment.intersection(names)) for moment in self._moments)

    def changed(self):
        return "".join(name for name, host in self.items() if "pti=on" in host.line)
