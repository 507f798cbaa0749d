# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
DOCUMENTATION = r"""
name: fleet_report
type: aggregate
short_description: Print the fleet's result at the end of a run
version_added: 1.0.0
description:
  - Prints the summary of an audit, experiment or enforcement after the play recap, and is silent otherwise.
  - If the playbook ended before its last play wrote the report, this writes it from the records saved so far.
  - It tells a run why a hook failed, so hooks need it.
  - The collection's playbooks load it by themselves. To have it in a playbook of your own that uses the role
    C(specfleet.mitigations.mitigation), add it to C(callbacks_enabled).
author: specfleet.mitigations maintainers (@specfleet)
"""

import logging
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase

from ..module_utils._errors import MitigationError
from ..plugin_utils._run.bridge.action import scratch, show
from ..plugin_utils._run.bridge.awx_words import FILES_ARE_DELETED
from ..plugin_utils._run.bridge.trouble import note_trouble


def _part(result: Any, name: str) -> Any:
    # The public names arrived in ansible-core 2.19.
    return getattr(result, name if hasattr(result, name) else f"_{name}")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "specfleet.mitigations.fleet_report"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._unreported: dict[str, str] | None = None
        # By run: in a play with `serial`, each batch brings a fuller one.
        self._summaries: dict[str, str] = {}
        # With no handler, paramiko prints a traceback for each try at a host that is still rebooting.
        logging.getLogger("paramiko").addHandler(logging.NullHandler())

    def v2_runner_on_ok(self, result: Any) -> None:
        returned = _part(result, "result")
        if "mitigation_run" in returned:
            self._unreported = returned["mitigation_run"]
        if "mitigation_summary" in returned:
            self._unreported = None
            self._summaries[returned["run"]] = returned["mitigation_summary"]

    def v2_playbook_on_play_start(self, play: Any) -> None:
        scratch().callback_is_loaded.put(True)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors or _part(result, "task").action.endswith("mitigation_step"):
            self._note_trouble(result, unreachable=False)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._note_trouble(result, unreachable=True)

    def _note_trouble(self, result: Any, unreachable: bool) -> None:
        if self._unreported:
            host, task, returned = (_part(result, name) for name in ("host", "task", "result"))
            note_trouble(scratch(), host.name, task, returned, unreachable)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self._unreported and self._unreported["has_hosts"]:
            self._report(Path(str(self._unreported["folder"])), bool(self._unreported["is_thrown_away"]))
        for text in self._summaries.values():
            show(text)
        self._unreported, self._summaries = None, {}

    def _report(self, folder: Path, is_thrown_away: bool) -> None:
        # Imported here because this plugin is loaded for every playbook, and seldom needs them.
        from ..plugin_utils._report.publish import publish
        from ..plugin_utils._report.render.terminal import summary

        closing = FILES_ARE_DELETED if is_thrown_away else f"The report is {folder / 'report.html'}"
        try:
            self._summaries[""] = f"{summary(publish([folder], folder))}\n\n{closing}"
        except MitigationError as error:
            self._display.warning(f"No report was written: {error}")
