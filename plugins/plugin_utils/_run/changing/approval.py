# SPDX-License-Identifier: GPL-3.0-or-later
"""An approval that outlasts a run. The first run under a digest leaves on each host what the digest approves for it."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ....module_utils._cmdline import contains
from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ....module_utils._trial.default_line import is_running
from ..._model.calls import Approval
from ..._model.policy import BoundChange
from ..._model.records import ChangeRecord, DigestRecord, of_kind, stamped
from ..._model.store import read_records, save_record
from ..._policy.enforce.activation import not_running
from ..._policy.enforce.digest import digest, is_part_of
from ..._policy.tokens import difference
from .. import plan_text
from ..bridge import awx
from ..context import HostContext
from ..remote import Remote
from .kinds import passed_kinds

Changes = Mapping[str, BoundChange]

# So many hosts keep the whole list, for the sake of those that the first run did not reach.
_KEEPERS = 3
_UNKNOWN = (
    "No host of this run needs a change, and none knows the approved digest {}, so what it approves may not have "
    "been done. Check the policy and the hosts, or run this in the preview's folder, which has the approved list."
)


def settle(hosts: list[HostContext], changes: Changes) -> tuple[str, str | None]:
    """The digest that the run goes by, and why it may change nothing, if that is so."""
    first, refusal = hosts[0], None
    if given := first.settings["digest"] or first.settings["preview_digest"]:
        seen = [host for host in hosts if host.scratch.survey.has(host.name)]
        stored = {
            host.name: one for host in seen if (one := host.survey["runs"]["approval"]) and one["digest"] == given
        }
        whole = _whole_list(first, given, changes, stored)
        approved = _own_changes(stored) if whole is None else whole
        if not (refusal := _refusal(changes, approved, given)):
            if whole is None and not approved:
                first.object_to_job(_UNKNOWN.format(given))
            _object_to_dropped([host for host in seen if host.name not in changes], approved, given)
            _prepare([host for host in seen if host.name in approved], given, approved, stored)
            return given, None
    record: DigestRecord = {"kind": "digest", "digest": digest(changes), "changes": dict(changes)}
    save_record(first.run.folder, stamped(record, first.run.id))
    return record["digest"], refusal


def _own_changes(stored: Mapping[str, Approval]) -> dict[str, BoundChange]:
    """Unless the digest vouches for its list, a host is believed only about itself."""
    return {name: one["changes"][name] for name, one in stored.items() if name in one["changes"]}


def _whole_list(first: HostContext, given: str, changes: Changes, stored: Mapping[str, Approval]) -> Changes | None:
    """All that was approved, from wherever it can be had. The digest shows which list that is."""
    lists = [changes, {**changes, **_own_changes(stored)}, *(one["changes"] for one in stored.values())]
    found = next((one for one in lists if digest(one) == given), None)
    return _previewed(first, given) if found is None else found


def _previewed(first: HostContext, given: str) -> Changes | None:
    """From the artifacts of an AWX workflow, this run's folder, and the folders beside it."""
    with tempfile.TemporaryDirectory() as artifacts:
        awx.unpack(first.ansible.variables, Path(artifacts))
        files = [*Path(artifacts).glob("records/run_*.jsonl"), *first.run.folder.parent.glob("*/records/run.jsonl")]
        for file in files:
            # Most of these folders have nothing to do with this run, and may hold anything.
            with contextlib.suppress(MitigationError, OSError, LookupError, TypeError, AttributeError):
                records = read_records(file, warn=lambda __: None) if file.is_file() else ()
                for record in of_kind(records, DigestRecord):
                    if record["digest"] == given == digest(record["changes"]):
                        return record["changes"]
    return None


def _refusal(changes: Changes, approved: Changes, given: str) -> str | None:
    new = [name for name in changes if name not in approved]
    other = [name for name in changes if name in approved and not is_part_of(changes[name], approved[name])]
    if not (new or other):
        return None
    again = "Review the changes with --check --diff, and approve again"
    if not approved:
        return (
            f"The changes needed now, on {plan_text.names(new)}, have the digest {digest(changes)}, not the approved "
            f"{given}: a host, the policy or the inventory has changed. Nothing was changed. {again}. If hosts of the "
            "preview are only missing from this run, run it in the preview's folder, which has the approved list."
        )
    causes = [f"It has no change for {plan_text.names(new)}."] if new else []
    causes += [f"It has another change for {plan_text.names(other)}."] if other else []
    return (
        f"The approved digest {given} does not cover the changes needed now. {' '.join(causes)} Nothing was changed. "
        f"{again}, or go on without those hosts: --limit '!{(new + other)[0]}'."
    )


def _object_to_dropped(hosts: list[HostContext], approved: Changes, given: str) -> None:
    """Of the hosts that need no change now. They hold up no other, but the run has not done what was approved."""
    unchanged = (host for host in hosts if not host.history.closed or _was_left_unchanged(host))
    dropped = [host.name for host in unchanged if host.name in approved and not _has(host, approved[host.name])]
    if dropped:
        hosts[0].object_to_job(
            f"The digest {given} approves a change on {plan_text.names(dropped)} that has not been made, and is no "
            "longer called for: the policy or the inventory has changed. Give the approved ones, or review the "
            "changes with --check --diff, and approve again."
        )


def _was_left_unchanged(host: HostContext) -> bool:
    change = host.history.last(ChangeRecord)
    return change is not None and change["result"] == "unchanged"


def _has(host: HostContext, change: BoundChange) -> bool:
    """Whether the change is in place, whatever else has been edited on the line since."""
    facts, boot = host.survey["facts"], host.survey["boot"]
    default, running = boot["lines"]["default"] or "", facts["kernel"]["cmdline"] or ""
    add, remove = difference(change["before"], change["after"])
    if change["activates"]:
        if set(change["activates"]) & set(not_running(facts, boot)):
            return False
    elif not (add or remove) and default == change["after"]:
        # It was to correct only the running kernel, or only what future ones get.
        owes_reboot = change["reboot"] and not is_running(default, running)
        return not (owes_reboot or (change["write"] and host.survey["runs"]["half_written"]))
    lines = [default, running] if change["reboot"] else [default]
    return all([token for token in add + remove if contains(line, token)] == add for line in lines)


def _prepare(hosts: list[HostContext], given: str, approved: Changes, stored: Mapping[str, Approval]) -> None:
    """Note what each approved host is to keep, and take over the canaries that have passed."""
    latest = max(stored.values(), key=lambda one: one["revision"], default=None)
    holds = {host.name: host.survey["runs"]["memory"]["hold"] for host in hosts}
    # What was rolled back since has not stood the test.
    is_rolled_back = any(holds.get(name) not in (None, one["hold"]) for name, one in stored.items())
    if hosts and latest and not is_rolled_back:
        hosts[0].scratch.passed_kinds.put(latest["passed"])
    keepers = {host.name for host in hosts[:_KEEPERS]} if digest(approved) == given else set()
    for host in hosts:
        own = stored[host.name]["changes"] if host.name in stored else {host.name: approved[host.name]}
        approval: Approval = {
            "digest": given,
            "changes": dict(approved if host.name in keepers else own),
            "passed": {},
            "revision": latest["revision"] + 1 if latest else 0,
            "hold": holds[host.name],
        }
        host.scratch.approval.put(approval, host.name)


def leave(host: HostContext) -> bool:
    """Bring the host's copy up to date, and say whether it was not. A host that lacks it holds up no other."""
    notes = host.scratch.approval
    if not notes.has(host.name):
        return False
    approval, known = notes.get(host.name), host.survey["runs"]["approval"]
    approval["passed"] = passed_kinds(host)
    if known and known == approval | {"revision": known["revision"]}:
        return False
    if known and known["digest"] == approval["digest"]:
        approval["revision"] = max(approval["revision"], known["revision"] + 1)
    try:
        Remote(host).call(steps.keep_approval, approval=approval)
    except MitigationError as error:
        host.ansible.warn(
            f"{host.name} could not store the approval, so a later run may need a new one for it. {error}"
        )
        return False
    host.survey["runs"]["approval"] = approval
    host.scratch.survey.put(host.survey, host.name)
    return True
