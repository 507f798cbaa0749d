# SPDX-License-Identifier: GPL-3.0-or-later
"""Opening a run, once its inputs have passed."""

import dataclasses
import datetime
import os
import time
from pathlib import Path

from ...module_utils._errors import MitigationError
from ...module_utils._trial.journal import RUN_ID
from .._model.records import RunRecord, stamped
from .._model.settings import Playbook, Settings
from .._model.store import save_record
from .._report.publish import check_baseline
from . import folder
from .bridge import awx_window
from .bridge.awx_words import is_thrown_away
from .bridge.provenance import owner, provenance
from .context import HostContext, TaskResult
from .inputs import checked_settings
from .playbooks.behaviour import Behaviour
from .playbooks.registry import behaviour_for
from .run import Run


def start(first: HostContext, playbook: Playbook, matched: list[str]) -> TaskResult:
    """`matched` are the hosts that mitigation_hosts names, as the inventory's variables have it."""
    hosts = first.batch()
    settings = checked_settings(hosts)
    behaviour = behaviour_for(playbook, settings["design"])
    if behaviour.has_targets and not {*matched}.issuperset(host.name for host in hosts):
        _check_fallback(first, hosts, behaviour)
    if not _joins_earlier_batches(first, hosts, playbook):
        _check_run(first, settings)
        behaviour.check_inputs(hosts)
        first.scratch.forget_run()
        first.scratch.baseline.put(settings["baseline"])
        first.scratch.run.put(dataclasses.asdict(_open_run(first, playbook, behaviour)))
        behaviour.begin(hosts)
        first.ansible.say(f"Run {first.run.id}" + ("" if is_thrown_away(first) else f", in {first.run.folder}"))
    first.scratch.objections.drop()
    if behaviour.has_targets:
        save_record(first.run.folder, stamped(_describe(first, hosts, behaviour), first.run.id))
    about = {"id": first.run.id, "folder": first.run.output_dir, "has_hosts": behaviour.has_targets}
    return {"mitigation_run": about | {"is_thrown_away": is_thrown_away(first)}}


def _check_fallback(first: HostContext, hosts: list[HostContext], behaviour: Behaviour) -> None:
    """A play whose pattern matches nothing falls back on localhost, so that this can fail the job."""
    pattern, variables = first.settings["hosts"], first.ansible.variables
    if pattern in ("localhost", "127.0.0.1"):
        return
    if [host.name for host in hosts] != ["localhost"]:
        raise MitigationError(
            "mitigation_hosts is read before any inventory variable. Give it with -e, or use --limit."
        )
    if variables["groups"]["all"]:
        raise MitigationError(f"mitigation_hosts is '{pattern}', which matches no host of the inventory.")
    if first.ansible.inventory_was_given():
        sources = ", ".join(variables.get("ansible_inventory_sources") or [])
        raise MitigationError(
            f"The inventory {sources} is missing, unreadable or has no hosts. Check the path after -i."
        )
    if not behaviour.runs_without_inventory(first) or pattern != "all":
        raise MitigationError("No inventory was given, so there are no hosts to work on. Add -i INVENTORY.")


def _joins_earlier_batches(first: HostContext, hosts: list[HostContext], playbook: Playbook) -> bool:
    """In a play with `serial`, the role starts once for each batch, and they are all one run."""
    scratch, names = first.scratch, [host.name for host in hosts]
    play: list[object] = [playbook, list(map(str, first.ansible.variables["ansible_play_hosts_all"]))]
    earlier = scratch.hosts.get() if scratch.run.has() and scratch.play.get() == play else []
    joins = bool(earlier) and set(earlier).isdisjoint(names)
    scratch.play.put(play)
    scratch.hosts.put(earlier + names if joins else names)
    return joins


def _check_run(first: HostContext, settings: Settings) -> None:
    if settings["deliver_host"] not in (None, "localhost", *first.ansible.variables["groups"]["all"]):
        raise MitigationError(
            f"mitigation_deliver_host names {settings['deliver_host']}, which is not in the inventory."
        )
    if awx_window.VARIABLE in first.ansible.variables:
        # In a workflow's preview, so that a mistake shows before the approval.
        awx_window.windows_of(first.ansible.variables)
    if settings["baseline"]:
        check_baseline(Path(settings["baseline"]))


def _open_run(first: HostContext, playbook: Playbook, behaviour: Behaviour) -> Run:
    settings = first.settings
    attempt = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    if settings["resume"] and not RUN_ID.match(settings["resume"]):
        raise MitigationError(f"mitigation_resume must be a run id such as {attempt}, not {settings['resume']!r}.")
    name = (behaviour.keeps_journal and settings["resume"]) or attempt
    place = Path(settings["output_dir"] or Path.cwd() / "mitigation-reports" / name)
    folder.prepare(place)
    folder.require_free(place)
    return Run(
        id=behaviour.run_to_resume(first, place) or attempt,
        attempt=attempt,
        playbook=playbook,
        output_dir=str(place),
        owner=owner(first.ansible.variables, settings["ticket"]),
        today=datetime.date.today().isoformat(),
        deadline=settings["deadline"],
        keeps_journal=behaviour.keeps_journal,
        design=settings["design"],
    )


def _describe(first: HostContext, hosts: list[HostContext], behaviour: Behaviour) -> RunRecord:
    settings = first.settings
    return {
        "kind": "run",
        "playbook": first.run.playbook,
        "hosts": {host.name: host.groups for host in hosts},
        "replaces": folder.runs_in(first.run.folder),
        "options": {
            "margin_percent": settings["margin_percent"],
            "budget_percent": behaviour.budget(hosts),
            "cohort_by": settings["cohort_by"],
            "cves": settings["cve"],
            "catalogue": settings["catalogue"],
            "study": settings["study"]["name"] if settings["study"] else None,
            "policy": bool(settings["policy"]),
            "self_test": first.run.playbook == "ab" and bool(settings["self_test"]),
        },
        "provenance": provenance(first.ansible.variables, settings["ticket"]),
        "warnings": [],
    }
