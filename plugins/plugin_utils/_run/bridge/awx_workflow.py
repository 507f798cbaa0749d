# SPDX-License-Identifier: GPL-3.0-or-later
"""How each job of a workflow ended, for the jobs after it.

AWX takes a failed node that has a node after it for handled. So the last one, the report, must fail in its place.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from ..._inputs.values import listed, plain
from ..._inputs.variables import CHANGING
from ..._model.records import OutcomeRecord, stamped
from ..._model.store import host_key, save_records
from ..._report.wording import count
from ..context import HostContext
from ..plan_text import names
from . import awx

_PREFIX = "mitigation_job_"
_NO_RESULTS = "The job for this host's slice of the inventory brought no results. Read that job's output."


class JobNote(TypedDict, total=False):
    job: int
    playbook: str
    # Why the job fails, and the hosts that still need their change, in words. Either may be empty.
    failure: str
    unfinished: str
    # Whether what failed, if anything, was untouched hosts alone.
    may_go_on: bool
    # Of a slice: the pattern of the hosts that all slices together were to take.
    slice_of: list[str]
    # Of a wait: when its window ends.
    until: float


def as_artifact(variables: Mapping[str, Any], note: JobNote, unique: str) -> dict[str, JobNote]:
    """Under a key of its own, since a node with several parents gets their artifacts in no set order."""
    return {f"{_PREFIX}{host_key(unique)[-8:]}": note | {"job": int(variables.get("awx_job_id", 0))}}


def note_of(first: HostContext, faults: Mapping[str, str], unfinished: list[str], is_harmless: bool) -> JobNote:
    """`faults` says, by host, why it fails the job."""
    objections, variables = first.scratch.objections.find() or [], first.ansible.variables
    failed = [f"It failed for {names(list(faults))}. {name}: {faults[name]}" for name in list(faults)[:1]]
    note: JobNote = {
        "playbook": first.run.playbook,
        "failure": " ".join([*objections, *failed])[:500],
        "unfinished": f"{count(len(unfinished), 'host')} ({names(unfinished)})" if unfinished else "",
        "may_go_on": is_harmless and not objections,
    }
    if awx.is_slice(variables) and not variables.get("ansible_limit"):
        note["slice_of"] = list(map(str, listed(first.settings["hosts"])))
    return note


def earlier_notes(variables: Mapping[str, Any]) -> list[JobNote]:
    given = (plain(variables[name]) for name in variables if name.startswith(_PREFIX))
    notes: list[Any] = [note for note in given if isinstance(note, dict) and "job" in note and "playbook" in note]
    return sorted(notes, key=lambda note: int(note["job"]))


def objections(variables: Mapping[str, Any]) -> list[str]:
    """A change is judged by its last job, which has looked at all that the preview and earlier windows left."""
    notes = earlier_notes(variables)
    changes = [note for note in notes if note["playbook"] in CHANGING and "slice_of" not in note]
    counted = [note for note in notes if note not in changes[:-1]]
    left = [f"The change is still to be made on {note['unfinished']}." for note in counted if note.get("unfinished")]
    return [f"Job {note['job']}: {note['failure']}" for note in counted if note.get("failure")] + left


def add_missing_hosts(first: HostContext, folder: Path) -> list[str]:
    """Record as failed the hosts of slices that brought nothing, or the report would look whole without them."""
    patterns = {tuple(note["slice_of"]) for note in earlier_notes(first.ansible.variables) if "slice_of" in note}
    expected = {host for pattern in patterns for host in first.ansible.hosts_matching(list(pattern))}
    if not (missing := sorted(expected - awx.hosts_in(folder))):
        return []
    outcome: OutcomeRecord = {"kind": "outcome", "status": "failed", "reason": _NO_RESULTS, "restored": None}
    for host in missing:
        save_records(folder, host, [stamped(outcome, first.run.id, host=host)], are_copies=True)
    return [f"A slice brought no results, so nothing is known of {names(missing)}."]
