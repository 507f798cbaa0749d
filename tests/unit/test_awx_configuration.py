# SPDX-License-Identifier: GPL-3.0-or-later
"""The data in awx/ agrees with itself, with the playbooks, and with the rules that AWX 24.6.1 was seen to apply."""

import datetime
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import variables

from tests.support.awx_files import LAUNCHABLE, RAW, SCHEDULES, TEMPLATES, WORKFLOWS, named, questions
from tests.support.playbooks import ROOT

# The keys in use here, each of which the roles of infra.aap_configuration 3.0 read.
KEYS = {
    "controller_projects": "scm_type scm_url scm_branch scm_clean scm_update_on_launch wait default_environment",
    "controller_templates": "project inventory credentials playbook job_type become_enabled diff_mode forks "
    "extra_vars allow_simultaneous job_slice_count survey_enabled survey_spec",
    "controller_workflows": "survey_enabled survey_spec notification_templates_error simplified_workflow_nodes",
    "controller_schedules": "unified_job_template rrule enabled extra_data",
}


@pytest.mark.parametrize("kind", KEYS)
def test_names_are_unique_and_keys_are_known(kind):
    assert len(named(kind)) == len(RAW[kind])
    for item in RAW[kind]:
        assert set(item) <= {"name", "description", "organization", *KEYS[kind].split()}


def test_templates_name_the_project_and_every_playbook():
    assert {template["project"] for template in TEMPLATES.values()} == set(named("controller_projects"))
    assert {ROOT / template["playbook"] for template in TEMPLATES.values()} == set(ROOT.glob("playbooks/*.yml"))


def test_only_the_audit_is_sliced():
    sliced = {template["playbook"] for template in TEMPLATES.values() if template.get("job_slice_count", 1) > 1}
    assert sliced == {"playbooks/mitigation_audit.yml"}


@pytest.mark.parametrize("name", LAUNCHABLE)
def test_no_survey_prompts_or_consents_by_default(name):
    for variable, question in questions(LAUNCHABLE[name]).items():
        assert not question["required"], "A schedule would have to answer it, default or not."
        assert isinstance(
            question.get("default", ""), int if question["type"] == "integer" and "default" in question else str
        )
        if question["type"] == "multiplechoice":
            assert question["default"] == "false" and "false" in question["choices"], variable


def nodes_of(name):
    return {node["identifier"]: node for node in WORKFLOWS[name]["simplified_workflow_nodes"]}


def children(node):
    return [child for kind in ("success", "failure", "always") for child in node.get(f"{kind}_nodes", [])]


def reached(nodes, start, without=None):
    found = [start]
    for name in found:
        found += [child for child in children(nodes[name]) if child not in (*found, without)]
    return set(found)


@pytest.mark.parametrize("name", WORKFLOWS)
def test_every_node_leads_to_the_report_which_alone_can_hide_no_failure(name):
    nodes = nodes_of(name)
    assert reached(nodes, next(iter(nodes))) == set(nodes)
    assert all("report" in reached(nodes, node) for node in nodes) and not children(nodes["report"])
    assert TEMPLATES[nodes["report"]["unified_job_template"]]["playbook"] == "playbooks/mitigation_report.yml"
    jobs = [TEMPLATES[node["unified_job_template"]] for node in nodes.values() if "approval_node" not in node]
    asked = {variable for job in jobs for variable in questions(job)}
    assert set(questions(WORKFLOWS[name])) <= {*asked, "mitigation_awx_windows"}


@pytest.mark.parametrize("name", ["Mitigations - approve and enforce", "Mitigations - roll out in windows"])
def test_enforcement_and_consent_follow_only_an_approved_preview(name):
    nodes = nodes_of(name)
    assert TEMPLATES[nodes["preview"]["unified_job_template"]]["job_type"] == "check"
    assert children(nodes["preview"]) == nodes["preview"]["success_nodes"] == ["approval"]
    assert "approval_node" in nodes["approval"] and children(nodes["approval"]) == nodes["approval"]["success_nodes"]
    assert reached(nodes, "preview", without="approval") == {"preview"}
    for node in nodes.values():
        enforces = node.get("unified_job_template") == "Mitigations - enforce"
        assert node.get("extra_data") == ({"mitigation_reboot_ok": "true"} if enforces else None)
    # A workflow's answers outrank a node's, and the artifacts of earlier nodes.
    outranked = {"mitigation_reboot_ok", "mitigation_digest", *(["mitigation_deadline"] if "wait-1" in nodes else [])}
    assert not outranked & set(questions(WORKFLOWS[name]))
    assert "mitigation_reboot_ok" in questions(TEMPLATES["Mitigations - enforce"]), "A node may set only these."


def test_the_loader_for_awx_is_pinned_to_one_that_supports_it():
    wanted = yaml.safe_load((ROOT / "awx/install/requirements.yml").read_text())["collections"]
    versions = {one["name"]: tuple(map(int, one["version"].split("."))) for one in wanted}
    assert "awx.awx" in versions and versions["infra.aap_configuration"] < (3, 2)


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedules_recur_and_answer_only_what_is_asked(name):
    schedule = SCHEDULES[name]
    start, recurrence = re.fullmatch(r"DTSTART:(\S+) RRULE:(\S+)", schedule["rrule"]).groups()
    datetime.datetime.strptime(start, "%Y%m%dT%H%M%SZ")
    assert {"FREQ", "INTERVAL"} <= {part.partition("=")[0] for part in recurrence.split(";")}
    answers = schedule.get("extra_data", {})
    assert set(answers) <= set(questions(LAUNCHABLE[schedule["unified_job_template"]]))
    assert not (schedule["enabled"] and answers.get("mitigation_reboot_ok") == "true")


@pytest.mark.parametrize("name", TEMPLATES)
def test_surveys_ask_for_what_the_playbook_reads_and_default_to_what_it_accepts(name):
    template = TEMPLATES[name]
    playbook = Path(template["playbook"]).stem.removeprefix("mitigation_")
    defaults = {key.removeprefix("mitigation_"): item.get("default") for key, item in questions(template).items()}
    assert set(defaults) <= set(variables.used_by(playbook))
    parsed = variables.parse(defaults)
    assert parsed["reboot_ok"] is False
    assert bool(parsed["deliver_host"]) == bool(parsed["deliver_dir"])
