# SPDX-License-Identifier: GPL-3.0-or-later
"""Each example in the manual goes through the code that would read it. Playbooks are in tests/integration."""

import re
import shlex
from contextlib import nullcontext
from unittest.mock import create_autospec

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.study import load_study
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import values, variables
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import (
    load_catalogue,
    settings_from,
)
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.lab import guests
from tests.support import variables_page
from tests.support.manual import PAGES, examples
from tests.support.playbooks import ROOT

HOSTS = ["web1", "loadgen", "guest1", "lb1"]
MAKEFILES = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("tests/*.mk")))
TARGETS = set(re.findall(r"(?m)^([a-z-]+):", MAKEFILES))


def check_variables(given, playbook):
    short = {name.removeprefix("mitigation_"): value for name, value in given.items()}
    assert set(short) <= set(variables.used_by(playbook))
    settings_from(values.plain(short), playbook, HOSTS)


@pytest.mark.parametrize("example", examples("yaml"))
def test_yaml(example, tmp_path, monkeypatch):
    document = yaml.safe_load(example)
    if isinstance(document, list):
        assert all("name" in step for step in document)
    elif "rules" in document:
        load_policy(example, Catalogue())
    elif "vulnerabilities" in document or "advisories" in document:
        Catalogue(load_catalogue(example))
    elif "profiles" in document:
        (tmp_path / "study.yml").write_text(example)
        check_variables({"study": tmp_path / "study.yml"}, "ab")
    elif "collections" in document:
        assert [(set(entry), entry["type"]) for entry in document["collections"]] == [
            ({"name", "type", "version"}, "git")
        ]
    elif "ansible_facts_modules" in document:
        assert "specfleet.mitigations.mitigation_facts" in document["ansible_facts_modules"]
    else:
        if hook := document.get("mitigation_health_tasks"):
            (tmp_path / hook).write_text("[]")
            monkeypatch.chdir(tmp_path)
        check_variables(document, "ab")


@pytest.mark.parametrize("example", examples("console", "sh"))
def test_commands(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("slice1", "slice2", "last-night", "before"):
        (tmp_path / name).mkdir()
    (tmp_path / "advisory.yml").write_text(
        (ROOT / "docs/advisories.md").read_text().split("```")[1].removeprefix("yaml")
    )
    for line in example.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
        if program == "ansible-playbook":
            (playbook,) = [word for word in arguments if re.search(r"(^|[./])mitigation_\w+(\.yml)?$", word)]
            verb = re.search(r"mitigation_(\w+)", playbook)[1]
            assert (ROOT / (playbook if playbook.endswith(".yml") else f"playbooks/mitigation_{verb}.yml")).exists()
            check_variables(dict(word.split("=", 1) for word in arguments if re.match(r"\w+=", word)), verb)
        elif program == "python":
            assert list(ROOT.glob(arguments[1].replace(".", "/") + "*"))
        else:
            assert program in ("make", "pip", "sudo", "ansible", "ansible-galaxy")


@pytest.mark.parametrize("example", examples("csv"))
def test_csv(example, tmp_path):
    (tmp_path / "in.csv").write_text(example)
    assert publish([tmp_path / "in.csv"], tmp_path / "out")["comparisons"]


@pytest.mark.parametrize("example", examples("python"))
def test_python(example, monkeypatch):
    """It runs for real, but for the guests, which only insist on being called as real ones would be."""

    def start(*specs, **__):
        return nullcontext({spec.name: create_autospec(guests.Guest, instance=True) for spec in specs})

    lab = create_autospec(guests.lab, side_effect=start)
    monkeypatch.setattr(guests, "lab", lab)
    exec(example, {})
    assert lab.called


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_variables_and_make_targets_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings], anchor
    assert set(re.findall(r"(?m)(?:`|^)make ([a-z-]+)(?:`| +#|$)", text)) <= TARGETS
    variables.refuse_misspellings(set(re.findall(r"\bmitigation_\w+", text)) - OTHER_NAMES)


OTHER_NAMES = {path.stem for path in (*ROOT.glob("playbooks/*.yml"), *ROOT.glob("plugins/modules/*.py"))}
OTHER_NAMES.add("mitigation_hook")


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_paths_that_contributors_are_sent_to_exist(page):
    paths = set(re.findall(r"`([\w.]+/[\w./]*)`", (ROOT / page).read_text()))
    tops = ("plugins", "playbooks", "roles", "tests", "docs", "meta", "awx", "schemas", "policies", "studies", "hooks")
    files = [
        f"/{path.relative_to(ROOT)}/" for top in (*tops, "changelogs", "prometheus") for path in (ROOT / top).rglob("*")
    ]
    known = "\n".join(files)
    assert {path for path in paths if f"/{path.rstrip('/')}/" not in known and "NAME" not in path} == set()


def test_the_variables_page_is_current():
    assert variables_page.PAGE.read_text() == variables_page.page(), "Run 'make docs'."


def test_the_ready_studies_in_the_manual_load():
    names = re.findall(
        r"(?m)^\| `(\w+)` \| (?:The default|Retpolines|`pti|.*`mitigation_\w+_ok` \|)",
        (ROOT / "docs/studies.md").read_text(),
    )
    assert sorted(load_study(name, Catalogue())["name"] for name in names) == sorted(
        path.stem for path in ROOT.glob("studies/*")
    )
