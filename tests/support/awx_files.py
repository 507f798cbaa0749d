# SPDX-License-Identifier: GPL-3.0-or-later
"""The variable files of awx/, with their templates filled in."""

import yaml
from jinja2 import StrictUndefined
from jinja2.nativetypes import NativeEnvironment

from tests.support.playbooks import ROOT

RAW = {key: value for path in (ROOT / "awx").glob("*.yml") for key, value in yaml.safe_load(path.read_text()).items()}
JINJA = NativeEnvironment(undefined=StrictUndefined)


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
    return {question["variable"]: question for question in template.get("survey_spec", {}).get("spec", ())}


TEMPLATES, WORKFLOWS, SCHEDULES = (named(f"controller_{kind}") for kind in ("templates", "workflows", "schedules"))
LAUNCHABLE = TEMPLATES | WORKFLOWS
