# SPDX-License-Identifier: GPL-3.0-or-later
"""What Prometheus says of the hosts that serve: whether their guards hold, and each period's figures."""

import time
from typing import cast

from ....module_utils._errors import MitigationError
from ..._model.crossover import Course, Window
from ..._model.records import MeasurementRecord
from ..._model.settings import Workload
from .. import plan_text
from ..context import HostContext
from ..measuring.live import LiveTraffic
from .sequence import CrossoverSequence
from .timing import GRACE_SECONDS, TICK_SECONDS

_PAUSE_SECONDS = 15
_SHORT_PAUSE_SECONDS = 3
# AWX on Kubernetes ends jobs that fall silent.
_WORD_SECONDS = 60
# The hosts must check in before their timers run out, however slow the server is.
_READING_SECONDS = 20


class Watch:
    """Raises MitigationError for whatever must end the crossover."""

    def __init__(self, hosts: list[HostContext], course: Course) -> None:
        self.hosts, self.course = hosts, course
        self._traffic = {host.name: LiveTraffic(host) for host in hosts}

    def now(self) -> float:
        return self._traffic[self.hosts[0].name].now()

    def check_guards(self) -> bool:
        """Returns whether all could be judged."""
        now, judged, since = self.now(), True, self.course["since"]
        for host in self.hosts:
            if "drained" in host.history.left or host.history.failures or CrossoverSequence(host).target:
                continue
            try:
                reason = self._traffic[host.name].guard(since.setdefault(host.name, now))
            except MitigationError as error:
                if now - since[host.name] > GRACE_SECONDS:
                    raise MitigationError(f"The guard could not be judged. {error}") from error
                reason, judged = None, False
            if reason:
                self.course["culprit"] = host.name
                raise MitigationError(f"The guard tripped. {reason}")
        return judged

    def wait_for_guards(self) -> None:
        """No other host is drained until the last one is seen to serve well."""
        limit = time.monotonic() + TICK_SECONDS
        while not (self.check_guards() or self.hosts[0].run.stop_reason()):
            if time.monotonic() > limit:
                raise MitigationError("The guard could not be judged, and Prometheus's clock stands still.")
            time.sleep(_SHORT_PAUSE_SECONDS)

    def wait_for_end(self, window: Window, period: int) -> bool:
        """For one tick at most. Returns whether the window's end has passed."""
        first, limit, next_word = self.hosts[0], time.monotonic() + TICK_SECONDS, time.monotonic()
        while (left := window["end"] - (now := self.now())) > 0:
            if time.monotonic() >= limit or first.run.stop_reason():
                return False
            if time.monotonic() >= next_word:
                doing = "warming up" if now < window["start"] else "measuring"
                first.ansible.say(f"Period {period}: {doing}, {plan_text.duration(left)} to go. The guards hold.")
                next_word += _WORD_SECONDS
            time.sleep(min(left, _PAUSE_SECONDS))
            self.check_guards()
        return True

    def read(self, window: Window, period: int) -> bool:
        """Record the period's figures, for as many hosts as one turn has time for. Returns whether all have them."""
        limit = time.monotonic() + _READING_SECONDS
        for host in self.hosts:
            if not CrossoverSequence(host).measurements(period):
                if time.monotonic() > limit:
                    return False
                host.history.keep([self._measurement(host, one, window) for one in host.history.plan["workloads"]])
        return True

    def _measurement(self, host: HostContext, workload: Workload, window: Window) -> MeasurementRecord:
        label, boot_id = workload["label"], CrossoverSequence(host).boot_id()
        figures = self._traffic[host.name].figures(label, window["start"], window["end"])
        if "error" in figures:
            # A server that has fallen silent ends the crossover, and is not this host's fault.
            self.now()
            host.say(f"workload {label} failed: {figures['error']}")
        record: MeasurementRecord = {"kind": "measurement", "boot_id": boot_id, "workload": label}
        return host.history.stamped(cast(MeasurementRecord, {**record, "options": workload["options"], **figures}))
