# SPDX-License-Identifier: GPL-3.0-or-later
"""Loads the collection's callback with no configuration: Ansible does that only for one beside the playbook."""

import sys
from typing import Any

from ansible import constants, release

# This is the first of our code that a playbook loads. The rest may not even compile on an older core's Python.
if tuple(map(int, release.__version__.split(".")[:2])) < (2, 16):
    sys.exit(
        f"specfleet.mitigations needs ansible-core 2.16 or later, and this is {release.__version__}. "
        "Upgrade it; in AWX, build awx/install/execution-environment.yml and use that."
    )

from ansible_collections.specfleet.mitigations.plugins.callback import fleet_report

DOCUMENTATION = fleet_report.DOCUMENTATION


class CallbackModule(fleet_report.CallbackModule):
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.disabled = self.CALLBACK_NAME in constants.config.get_config_value("CALLBACKS_ENABLED")
