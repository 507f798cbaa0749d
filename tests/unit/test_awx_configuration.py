# SPDX-License-Identifier: GPL-3.0-or-later
"""The data in awx/ agrees with itself and with the playbooks. No live AWX is involved."""

import datetime
import re
from pathlib import Path

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import variables
from jinja2 import StrictUndefined
from jinja2.nativetypes import NativeEnvironment

ROOT = Path(__file__).resolve().parents[2]
RAW = {key: value for path in (ROOT / "awx").glob("*.yml") for key, value in yaml.safe_load(path.read_text()).items()}
JINJA = NativeEnvironment(undefined=StrictUndefined)

# The keys in use here, each of which the roles of infra.aap_configuration 3.0 read.
KEYS = {
    "controller_projects": "scm_type scm_url scm_branch scm_clean scm_update_on_launch wait",
    "controller_templates": "project inventory credentials playbook job_type become_enabled diff_mode forks "
    "job_slice_count survey_enabled survey_spec",
    "controller_workflows": "survey_enabled survey_spec simplified_workflow_nodes",
    "controller_schedules": "unified_job_template rrule enabled extra_data",
}


def render(value):
    if isinstance(value, dict):
        return {key: render(item) for key, item in value.items()}
    if isinstance(value, list):
        return [render(item) for item in value]
    if isinstance(value, str) and value.startswith("{{"):
        return render(JINJA.compile_expression(value.strip("{} "), undefined_to_none=False)(RAW))
    assert not isinstance(value, StrictUndefined)
    return value


def named(kind):
    return {item["name"]: item for item in render(RAW[kind])}


def questions(template):
    return {question["variable"]: question for question in template["survey_spec"]["spec"]}


TEMPLATES, WORKFLOWS, SCHEDULES = (named(f"controller_{kind}") for kind in ("templates", "workflows", "schedules"))
LAUNCHABLE = TEMPLATES | WORKFLOWS


@pytest.mark.parametrize("kind", KEYS)
def test_names_are_unique_and_keys_are_known(kind):
    assert len(named(kind)) == len(RAW[kind])
    for item in RAW[kind]:
        assert set(item) <= {"name", "description", "organization", *KEYS[kind].split()}


def test_templates_name_the_project_and_every_playbook():
    assert {template["project"] for template in TEMPLATES.values()} == set(named("controller_projects"))
    verbs = ("audit", "ab", "enforce", "rollback", "restore", "report")
    assert {template["playbook"] for template in TEMPLATES.values()} == {f"playbooks/mitigation_{v}.yml" for v in verbs}


def test_only_the_audit_is_sliced():
    sliced = {template["playbook"] for template in TEMPLATES.values() if template.get("job_slice_count", 1) > 1}
    assert sliced == {"playbooks/mitigation_audit.yml"}


@pytest.mark.parametrize("name", LAUNCHABLE)
def test_no_survey_prompts_or_consents_by_default(name):
    for variable, question in questions(LAUNCHABLE[name]).items():
        assert not question["required"] or question["default"]
        assert isinstance(
            question.get("default", ""), int if question["type"] == "integer" and "default" in question else str
        )
        if question["type"] == "multiplechoice":
            assert question["default"] == "false" and "false" in question["choices"], variable


@pytest.mark.parametrize("name", WORKFLOWS)
def test_workflow_nodes_form_one_chain_of_known_templates(name):
    nodes = WORKFLOWS[name]["simplified_workflow_nodes"]
    following = [node.get("success_nodes", []) + node.get("always_nodes", []) for node in nodes]
    assert following == [[node["identifier"]] for node in nodes[1:]] + [[]]
    jobs = [TEMPLATES[node["unified_job_template"]] for node in nodes if "approval_node" not in node]
    assert set(questions(WORKFLOWS[name])) <= {variable for job in jobs for variable in questions(job)}
    assert jobs[-1]["playbook"] == "playbooks/mitigation_report.yml"


def test_enforcement_follows_only_an_approved_preview():
    preview, approval, enforce, _ = WORKFLOWS["Mitigations - approve and enforce"]["simplified_workflow_nodes"]
    assert TEMPLATES[preview["unified_job_template"]]["job_type"] == "check"
    assert TEMPLATES[enforce["unified_job_template"]]["job_type"] == "run"
    assert (preview["success_nodes"], approval["success_nodes"]) == (["approval"], ["enforce"])
    assert "approval_node" in approval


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
