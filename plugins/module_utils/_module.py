# SPDX-License-Identifier: GPL-3.0-or-later
"""The bases of this collection's modules."""

import os
from typing import Any, Dict, Optional

from ansible.module_utils.basic import AnsibleModule

from ._secrets import mask, mask_all

# The options that doc_fragments describes.
BOOT_STACK = {
    "bootloader": {"type": "str", "default": "auto"},
    "waive": {"type": "list", "elements": "str", "default": []},
}
CATALOGUE = {"catalogue": {"type": "dict"}}
SYSROOT = {"sysroot": {"type": "path", "default": "/"}}


class MaskingModule(AnsibleModule):
    """Neither its result nor the host's log shows a password from a kernel line or a URL."""

    def __init__(self, **options: Any) -> None:
        # Ansible replaces a module's own no_log with the task's, before it logs the arguments.
        self._logs = not options.get("no_log")
        super().__init__(**options)  # type: ignore[no-untyped-call]

    def log(self, msg: str, log_args: Optional[Dict[str, Any]] = None) -> None:
        if self._logs:
            super().log(mask(msg), mask_all(log_args))  # type: ignore[no-untyped-call]

    def warn(self, warning: str, **details: Any) -> None:
        """Ansible names no host with a warning, and shows one of each text."""
        tree = getattr(self, "params", {}).get("sysroot") or "/"
        where = os.uname().nodename if tree == "/" else tree
        super().warn(mask(f"{where}: {warning}"), **details)

    def exit_json(self, **result: Any) -> Any:
        super().exit_json(**self._masked(result))

    def fail_json(self, msg: str, **result: Any) -> Any:
        super().fail_json(mask(msg), **self._masked(result))

    def _masked(self, result: Dict[str, Any]) -> Dict[str, Any]:
        # Ansible would add the arguments as they came.
        return dict(mask_all({"invocation": {"module_args": self.params}, **result}))


class QuietModule(AnsibleModule):
    """Its arguments hold a user's commands, so it neither logs nor returns them. The task could override no_log."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)  # type: ignore[no-untyped-call]

    def log(self, msg: str, log_args: Optional[Dict[str, Any]] = None) -> None:
        pass

    def exit_json(self, **result: Any) -> Any:
        super().exit_json(invocation={"module_args": {}}, **result)

    def fail_json(self, msg: str, **result: Any) -> Any:
        super().fail_json(msg, invocation={"module_args": {}}, **result)
