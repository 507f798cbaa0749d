# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs a workflow of awx/ on a QuickFleet, passing on variables and choosing nodes as AWX does."""

import contextlib
import itertools
import json
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.awx_files import TEMPLATES, WORKFLOWS, questions
from tests.support.playbooks import Finished


@dataclass
class WorkflowRun:
    folder: Path
    jobs: dict = field(default_factory=dict)
    is_green: bool = True

    @property
    def report(self):
        (path,) = self.folder.glob("report/mitigation-reports/*/report.json")
        return json.loads(path.read_text())


def _defaults(template):
    return {name: question["default"] for name, question in questions(template).items() if "default" in question}


class Awx:
    _numbers = itertools.count(1)

    def __init__(self, fleet, dying=(), variables=None):
        """The jobs named in `dying` fail before they do anything."""
        self._fleet, self._dying, self._variables = fleet, dying, variables or {}

    def time_of_day(self):
        """In hours, during a job."""
        return time.time() / 3600 % 24

    def set_time_of_day(self, hours):
        self._fleet.wait((hours * 3600 - time.time() - self._fleet.waited) % 86400)

    def workflow(self, name, approve=lambda: True, **answers):
        """`approve` is called at the approval node, for its answer."""
        assert set(answers) <= set(questions(WORKFLOWS[name]))
        nodes = {node["identifier"]: node for node in WORKFLOWS[name]["simplified_workflow_nodes"]}
        run = WorkflowRun(self._fleet.folder / f"workflow{next(self._numbers)}")
        answers = _defaults(WORKFLOWS[name]) | answers | {"awx_workflow_job_name": name, "awx_workflow_job_id": 0}
        following, artifacts = list(nodes)[:1], {}
        while following:
            (node,) = map(nodes.get, following)
            passed = approve() if "approval_node" in node else self._node(run, node, artifacts, answers)
            following = node.get("always_nodes", []) + node.get("success_nodes" if passed else "failure_nodes", [])
            run.is_green &= passed or bool(following)
        return run

    def _node(self, run, node, artifacts, answers):
        template, name = TEMPLATES[node["unified_job_template"]], node["identifier"]
        given = template["extra_vars"] | self._variables | _defaults(template) | node.get("extra_data", {})
        given |= artifacts | answers | {"awx_job_template_name": template["name"]}
        slices = min(template.get("job_slice_count", 1), len(self._fleet))
        if slices == 1:
            return self._job(run, name, template, given, None, artifacts)
        given["awx_workflow_job_name"] = template["name"]
        shares = {f"{name} {number + 1}": list(self._fleet)[number::slices] for number in range(slices)}
        passed = [self._job(run, job, template, given, hosts, artifacts) for job, hosts in shares.items()]
        return all(passed)

    def _job(self, run, name, template, given, hosts, artifacts):
        done = Finished(1, "", run.folder)
        if name not in self._dying:
            (run.folder / name).mkdir(parents=True)
            verb = Path(template["playbook"]).stem.removeprefix("mitigation_")
            extra = given | {"awx_job_id": next(self._numbers), "mitigation_output_dir": None}
            with contextlib.chdir(run.folder / name):
                done = self._fleet.run(verb, limit=hosts, check=template["job_type"] == "check", extra=extra)
            artifacts |= self._fleet.artifacts
        run.jobs[name] = done
        return done.status == 0
