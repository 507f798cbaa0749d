# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_report.yml, which reads stored records and touches no host."""

import json
from pathlib import Path

from ....module_utils._errors import MitigationError
from ..._inputs import variables
from ..._inputs.settings import settings_from
from ..._model.policy import Policy
from ..._model.records import RunOptions
from ..._model.report import Report
from ..._report.publish import publish
from ..bridge import awx, awx_workflow
from ..context import HostContext
from ..inputs import given_values
from . import next_step
from .behaviour import Behaviour, baseline_of


class Reporting(Behaviour):
    has_targets = False

    def next_lines(self, first: HostContext, hosts: list[HostContext], report: Report) -> list[str]:
        if report["cohorts"]:
            return next_step.after_experiment(first, report)
        return next_step.after_audit(first, hosts, report)

    def write_report(self, first: HostContext, hosts: list[HostContext]) -> Report:
        settings = first.settings
        policy, own_policies = _policies(first)
        overrides = RunOptions(
            margin_percent=settings["margin_percent"],
            budget_percent=settings["budget_percent"],
            cohort_by=settings["cohort_by"],
            catalogue=settings["catalogue"],
            cves=settings["cve"],
            draft_policy=settings["draft_policy"],
        )
        return publish(_inputs(first), first.run.folder, baseline_of(first), overrides, policy, own_policies)


def _inputs(first: HostContext) -> list[Path]:
    if first.settings["inputs"]:
        return [Path(name) for name in first.settings["inputs"]]
    unpacked = first.scratch.folder / f"artifacts-{first.run.attempt}"
    if awx.unpack(first.ansible.variables, unpacked):
        first.object_to_job(*awx_workflow.add_missing_hosts(first, unpacked))
        first.object_to_job(*awx_workflow.objections(first.ansible.variables))
        return [unpacked]
    if any((first.run.folder / "records").iterdir()):
        return [first.run.folder]
    if "awx_workflow_job_id" in first.ansible.variables:
        raise MitigationError("No earlier job of this workflow brought any results. Read their output.")
    raise MitigationError("There is nothing to report on. Set mitigation_inputs to run folders or CSV files.")


def _policies(first: HostContext) -> tuple[Policy | None, dict[str, Policy]]:
    """Everyone's policy, and each host's own. The report runs on one host, which does not see the others' variables."""
    names, visible = variables.used_by("report"), first.ansible.variables
    own = given_values(first, names)
    loaded: dict[str, Policy | None] = {}
    policies = {}
    for host in visible["groups"]["all"]:
        values = given_values(first, names, visible["hostvars"][host])
        for name in values.keys() - {"policy", "hosts"}:
            if values[name] != own.get(name):
                raise MitigationError(
                    f"{variables.PREFIX}{name} is set for {host}, but it applies to the whole report. Give it with -e."
                )
        key = json.dumps(values.get("policy"))
        if key not in loaded:
            loaded[key] = settings_from(own | {"policy": values.get("policy")}, "report", ())["policy"]
        if policy := loaded[key]:
            policies[host] = policy
    # Under --limit the report runs on an inventory host, whose policy need not be everyone's.
    is_general = first.name not in visible["groups"]["all"] or len(loaded) == 1
    return first.settings["policy"] if is_general else None, policies
