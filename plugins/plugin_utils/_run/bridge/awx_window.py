# SPDX-License-Identifier: GPL-3.0-or-later
"""The node between two change windows of a workflow. AWX has no timer, and branches only on a job's failure."""

import datetime
import time
from collections.abc import Mapping
from typing import Any

from ....module_utils._convert import place
from ....module_utils._errors import MitigationError
from ..._inputs.windows import Window, next_window, parse_windows
from ..context import HostContext, TaskResult
from ..plan_text import duration
from . import awx, awx_workflow

VARIABLE = "mitigation_awx_windows"
# AWX on Kubernetes ends jobs that fall silent.
_TICK_SECONDS = 120


def windows_of(variables: Mapping[str, Any]) -> list[Window]:
    with place(VARIABLE):
        return parse_windows(variables.get(VARIABLE))


def wait_for_window(host: HostContext) -> TaskResult:
    """Its artifacts give the next job the window's end as its deadline."""
    variables = host.ansible.variables
    notes = awx_workflow.earlier_notes(variables)
    _require_more_to_do(notes)
    start, end = next_window(windows_of(variables), time.time(), max(note.get("until", 0) for note in notes))
    while (left := start.timestamp() - time.time()) > 0:
        host.ansible.say(f"The next window opens in {duration(left)}, at {start:%a %Y-%m-%d %H:%M %Z}.")
        time.sleep(min(left, _TICK_SECONDS))
    host.ansible.say(f"The window is open until {end:%a %Y-%m-%d %H:%M %Z}.")
    deadline = end.astimezone(datetime.timezone.utc).isoformat()
    note = awx_workflow.as_artifact(variables, {"playbook": "wait", "until": end.timestamp()}, deadline)
    return awx.as_artifacts({"mitigation_deadline": deadline, **note})


def _require_more_to_do(notes: list[awx_workflow.JobNote]) -> None:
    if not notes or notes[-1]["playbook"] == "wait":
        why = "The job before this one brought no results"
    elif not notes[-1].get("may_go_on"):
        why = f"Job {notes[-1]['job']} failed"
    elif not notes[-1].get("unfinished"):
        why = "No host is left to change"
    else:
        return
    raise MitigationError(f"{why}, so there is no further window. This job fails to send the workflow to its report.")
