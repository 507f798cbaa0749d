# SPDX-License-Identifier: GPL-3.0-or-later
"""A simulated tier that serves traffic, with a model in place of Prometheus. The client has tests of its own."""

import json
import re
import time
from unittest import mock

from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.measuring.live import LiveTraffic

from tests.simulation.faults import FaultyFleet
from tests.simulation.fleet import hooks

WORKLOAD = {
    "name": "prometheus",
    "url": "http://127.0.0.1:9",
    "requests": "http_requests_total",
    "guard": {"errors": 'code=~"5.."', "max": 0.01},
}
EXCEPTION = {"allow": ["mitigations=off"], "reason": "Measuring", "approved_by": "security", "expires": "2999-01-01"}
POLICY = {"rules": [{"name": "on", "forbid": ["mitigations=off"]}], "exceptions": [{"groups": "all", **EXCEPTION}]}
SAVING = 0.06
# Prometheus's clock is not the controller's.
AHEAD_SECONDS = 7200
_REBOOT_SECONDS = 60


def crossover(folder, **changes):
    """The variables of a run that may go ahead."""
    given = {"design": "crossover", "workloads": [WORKLOAD], "policy": POLICY, "reboot_ok": True, "serve_ok": True}
    return given | {"period_seconds": 600, "warm_up_seconds": 60, "reboot_seconds": 60} | hooks(folder) | changes


class ServingFleet(FaultyFleet):
    may_serve_in_trials = True

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        # A function of a host's name that says why its guard trips, if it does.
        self.tripping = lambda name: None
        self.is_silent = False
        # Called whenever time passes.
        self.meanwhile = lambda: None
        self.most_out = 0
        self.windows = []
        self.timers = {}

    def run(self, verb, **variables):
        self._drains = "drain_tasks" in variables
        model = {
            "check": lambda *_: False,
            "now": lambda _: self._now(),
            "guard": lambda traffic, since: self._guard(traffic.host.name),
            "figures": lambda traffic, label, start, end: self.figures(traffic.host.name, start, end),
        }
        with mock.patch.multiple(LiveTraffic, **model):
            return super().run(verb, **variables)

    def wait(self, seconds):
        super().wait(seconds)
        self.meanwhile()

    def hook(self, name, hook, boot):
        passed = super().hook(name, hook, boot)
        self.most_out = max(self.most_out, len(self.out_of_service))
        return passed

    def reboot(self, name, by_kexec=False):
        super().reboot(name, by_kexec)
        self.wait(_REBOOT_SECONDS)

    def execute(self, name, module, arguments):
        try:
            return super().execute(name, module, arguments)
        finally:
            self._note_timer(name, arguments)

    def _note_timer(self, name, arguments):
        """When it would fire. The simulated uptime is always 20 s, so a timer counts from the call that set it."""
        units = [unit.name for unit in self[name].root.glob("run/systemd/system/specfleet-return-*.timer")]
        lock = self[name].root / "var/lib/specfleet/lock.json"
        if not units:
            self.timers.pop(name, None)
        elif "lease" in arguments and int(re.findall(r"\d+", units[0])[0]) == 20 + arguments["lease"]["seconds"]:
            self.timers[name] = json.loads(lock.read_text())["expires"] if lock.exists() else self.timers.get(name)

    def serving_in_trials(self):
        return [name for name, host in self.items() if host.in_trial and name not in self.out_of_service]

    def _now(self):
        if self.is_silent:
            raise MitigationError("Prometheus does not answer.")
        return time.time() + AHEAD_SECONDS

    def _guard(self, name):
        if self[name].faults.get("down") or name in self.out_of_service:
            raise MitigationError(f"{name} has no requests.")
        return self.tripping(name)

    def figures(self, name, start, end):
        """Hosts differ by 3% each, and the load by 10% from one window to the next."""
        assert end <= self._now() and name not in self.out_of_service
        if (start, end) not in self.windows:
            self.windows.append((start, end))
        place, turn = list(self).index(name), len(self.windows)
        cost = 0.002 * 1.03**place * 1.1**turn * (1 + (place * 7 + turn * place**2) % 5 / 1000)
        cost *= 1 - SAVING * ("mitigations=off" in self[name].line.split())
        metric = {"name": "cpu_per_request", "unit": "s", "better": "lower", "primary": True, "values": [cost]}
        about = {"tool": "prometheus", "category": "application", "traffic": 100.0 * turn, "served": [start, end]}
        return {"metrics": [metric], **about}
