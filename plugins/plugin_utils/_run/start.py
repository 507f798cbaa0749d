# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading the inputs and opening the run. No host is touched until this has passed for all of them."""

from __future__ import annotations

import dataclasses
import datetime
import hashlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from ...module_utils._errors import MitigationError
from ...module_utils._record import new_record
from ...module_utils._trial.journal import RUN_ID
from .._inputs import variables
from .._inputs.settings import require_same_experiment, settings_from
from .._inputs.values import plain
from .._records import read_records, records_file, save_record
from . import awx
from .provenance import owner, provenance
from .run import Run
from .step import Result, Settings, Step


def read_inputs(step: Step) -> Result:
    """Note one host's variables. Judging them is left to start(), so that a mistake is reported once."""
    visible = step.ansible.variables
    inputs: dict[str, Any] = {"names": sorted(name for name in visible if name.startswith("mitigation")), "given": {}}
    for name in variables.used_by(step.arguments["playbook"]):
        if variables.PREFIX + name in visible:
            try:
                inputs["given"][name] = plain(step.ansible.template(visible[variables.PREFIX + name]))
            except MitigationError as error:
                inputs["error"] = f"{variables.PREFIX}{name} cannot be worked out for {step.host}: {error}"
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    step.scratch.put(step.note("inputs"), inputs | {"key": key, "groups": plain(visible["group_names"])})
    return {}


def start(step: Step) -> Result:
    playbook = step.arguments["playbook"]
    hosts = plain(step.ansible.variables["ansible_play_hosts"])
    # An earlier playbook of the same invocation may have left notes.
    shutil.rmtree(step.scratch.folder / "away", ignore_errors=True)
    step.scratch.put("hosts", hosts)
    step.scratch.put("objections", [])
    step.scratch.put("advice", None)
    groups, settings = _check_inputs(step, hosts, playbook)
    if playbook != "report":
        _check_targets(step, hosts, settings)
    if settings["deliver_host"] not in (None, "localhost", *step.ansible.variables["groups"]["all"]):
        raise MitigationError(
            f"mitigation_deliver_host names {settings['deliver_host']}, which is not in the inventory."
        )
    if playbook in variables.REBOOTING and not settings["allow_slices"]:
        awx.refuse_slices(step.ansible.variables)

    run = _open_run(step, playbook, settings)
    step.scratch.put("run", dataclasses.asdict(run))
    if playbook == "ab":
        refuse_changed_inputs(step)
    if playbook in variables.REBOOTING:
        run.stop_file.unlink(missing_ok=True)
    if playbook != "report":
        options = {name: settings[name] for name in ("margin_percent", "budget_percent", "cohort_by", "cve")}
        options |= {"study": (settings["study"] or {}).get("name"), "policy": bool(settings["policy"])}
        about = provenance(step.ansible.variables, settings["ticket"])
        fields = {"playbook": playbook, "hosts": groups, "options": options, "provenance": about, "warnings": []}
        save_record(run.folder, new_record("run", run.id, **fields))
    step.ansible.say(f"Run {run.id}, in {run.folder}")
    return {"mitigation_run": {"id": run.id, "folder": run.output_dir, "playbook": playbook}}


def refuse_changed_inputs(step: Step) -> None:
    """Once any host has begun, the stored plans bind the run."""
    hosts = step.everyone()
    if any(host.history.begun for host in hosts):
        for host in hosts:
            if plan := host.history.last("plan"):
                require_same_experiment(plan["inputs"], host.settings, step.run.id)


def _check_inputs(step: Step, hosts: list[str], playbook: str) -> tuple[dict[str, list[str]], Settings]:
    """Hosts may have variables of their own; each distinct set is checked once."""
    groups = {}
    distinct: dict[str, dict[str, Any]] = {}
    for host in hosts:
        inputs = step.scratch.get(step.on(host).note("inputs"))
        groups[host] = inputs["groups"]
        distinct.setdefault(inputs["key"], inputs | {"host": host})
    first = next(iter(distinct.values()))
    for key, inputs in distinct.items():
        if "error" in inputs:
            raise MitigationError(inputs["error"])
        variables.refuse_misspellings(inputs["names"])
        for name in variables.RUN_WIDE:
            if inputs["given"].get(name) != first["given"].get(name):
                raise MitigationError(
                    f"{variables.PREFIX}{name} differs between {first['host']} and {inputs['host']}, "
                    "but it applies to the whole run. Give it once, with -e."
                )
        try:
            settings = settings_from(inputs["given"], playbook, step.ansible.variables["groups"]["all"])
        except MitigationError as error:
            raise MitigationError(f"For {inputs['host']}: {error}" if len(distinct) > 1 else str(error)) from error
        for workload in settings["workloads"] or []:
            if workload["run_on"] in groups and len(groups) > 1:
                raise MitigationError(
                    f"{workload['run_on']} runs the workload '{workload['label']}' for other hosts, so it cannot be "
                    "rebooted in the same run. Leave it out with mitigation_hosts or --limit."
                )
        step.scratch.put(f"settings/{key}", settings)
    return groups, step.scratch.get(f"settings/{first['key']}")


def _check_targets(step: Step, hosts: list[str], settings: Settings) -> None:
    """A play whose pattern matches nothing falls back on localhost, so that this can fail the job."""
    matched = set(step.arguments["matched"])
    if settings["hosts"] in ("localhost", "127.0.0.1") or matched.issuperset(hosts):
        return
    inventory = step.ansible.variables["groups"]["all"]
    if hosts != ["localhost"]:
        raise MitigationError(
            "mitigation_hosts is read before any inventory variable. Give it with -e, or use --limit."
        )
    if inventory:
        raise MitigationError(f"mitigation_hosts is '{settings['hosts']}', which matches no host of the inventory.")
    if step.ansible.inventory_was_given():
        sources = ", ".join(step.ansible.variables.get("ansible_inventory_sources") or [])
        raise MitigationError(
            f"The inventory {sources} is missing, unreadable or has no hosts. Check the path after -i."
        )
    if step.arguments["playbook"] != "audit" or settings["hosts"] != "all":
        raise MitigationError("No inventory was given, so there are no hosts to work on. Add -i INVENTORY.")


def _open_run(step: Step, playbook: str, settings: Settings) -> Run:
    attempt = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
    resume = settings["resume"]
    if resume and not RUN_ID.match(resume):
        raise MitigationError(f"mitigation_resume must be a run id such as {attempt}, not {resume!r}.")
    folder = Path(settings["output_dir"] or Path.cwd() / "mitigation-reports" / (resume or attempt))
    try:
        (folder / "records").mkdir(parents=True, exist_ok=True)
        for place in (folder, folder / "records"):
            tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise MitigationError(
            f"Cannot write to the output folder {folder}: {error.strerror}. Set mitigation_output_dir to one you can."
        ) from error
    if playbook in variables.REBOOTING:
        _occupy(folder)
    run_id = (resume or _latest_experiment(folder) or attempt) if playbook == "ab" else attempt
    who = owner(step.ansible.variables, settings["ticket"])
    return Run(run_id, attempt, playbook, str(folder), who, datetime.date.today().isoformat(), settings["deadline"])


def _latest_experiment(folder: Path) -> str | None:
    path = records_file(folder, None)
    runs = list(read_records(path, warn=lambda __: None)) if path.exists() else []
    return next((record["run"] for record in reversed(runs) if record.get("playbook") == "ab"), None)


def _occupy(folder: Path) -> None:
    """Resuming takes over the hosts' locks, which must not happen while the first invocation is alive."""
    mark = folder / ".controller"
    # Steps run in children of ansible-playbook.
    ours = _process_identity(os.getppid())
    theirs = mark.read_text() if mark.exists() else ""
    process = theirs.partition(" ")[0]
    if process.isdigit() and theirs != ours and theirs == _process_identity(int(process)):
        raise MitigationError(
            f"Process {process} is still running in {folder}. Wait for it, or choose another mitigation_output_dir."
        )
    mark.write_text(ours)


def _process_identity(process: int) -> str:
    """A process id with its start time, since ids are used again; empty once it has ended, or without /proc."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == "Z" else f"{process} {fields[19]}"
