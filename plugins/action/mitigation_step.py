# SPDX-License-Identifier: GPL-3.0-or-later
from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._run.bridge import Bridge, scratch
from ..plugin_utils._run.step import Step
from ..plugin_utils._run.steps import STEPS, take


class ActionModule(ActionBase):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        __, arguments = self.validate_argument_spec(  # type: ignore[no-untyped-call]
            {
                "step": {"type": "str", "required": True, "choices": list(STEPS)},
                "details": {"type": "dict", "default": {}},
            }
        )
        bridge = Bridge(self, task_vars or {})
        step = Step(bridge, scratch(), str(bridge.variables["inventory_hostname"]), arguments["details"])
        outcome = take(arguments["step"], step)
        return result | bridge.passed_on | outcome
