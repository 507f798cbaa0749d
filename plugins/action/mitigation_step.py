# SPDX-License-Identifier: GPL-3.0-or-later
import gc
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._inputs.values import plain
from ..plugin_utils._run.bridge.action import Bridge, scratch
from ..plugin_utils._run.context import HostContext
from ..plugin_utils._run.steps import take

# Ansible loads this before it forks a worker for each host and step. A worker's garbage collection would write to all
# that it inherits, and so have every page of it copied.
gc.freeze()


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        bridge = Bridge(self, task_vars or {})
        host = HostContext(bridge, scratch(), str(bridge.variables["inventory_hostname"]))
        outcome = take(host, **plain(self._task.args))
        return result | bridge.passed_on | outcome
