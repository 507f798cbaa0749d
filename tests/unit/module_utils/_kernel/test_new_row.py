# SPDX-License-Identifier: GPL-3.0-or-later
"""A new vulnerability is one row. A copy of the plugins gets one, and nothing else."""

import datetime
import importlib
import shutil
import sys

import pytest

from tests.support import kernel_trees
from tests.support.playbooks import ROOT

TABLE = "module_utils/_kernel/vulnerabilities.py"
ROW = """
VULNERABILITIES["newleak"] = Flaw(
    "NewLeak",
    ("CVE-2099-12345",),
    vendors=(INTEL,),
    values={"on": ON, "off": OFF},
    vectors=("no_guest_host",),
    defence_flags=("newleak_ctrl",),
)
"""
FENCED = "Mitigation: Fences"
POLICY = {"rules": [{"name": "closed", "require": {"CVE-2099-12345": "mitigated"}}]}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    shutil.copytree(ROOT / "plugins", folder / "with_row", ignore=shutil.ignore_patterns("__pycache__"))
    with open(folder / "with_row" / TABLE, "a") as table:
        table.write(ROW)
    sys.path.insert(0, str(folder))
    yield lambda name: importlib.import_module(f"with_row.{name}")
    sys.path.remove(str(folder))


@pytest.fixture
def catalogue(load):
    return load("module_utils._kernel.catalogue").Catalogue()


@pytest.fixture
def audit(load, catalogue, tmp_path_factory):
    def gather(status, line=""):
        files = kernel_trees.host_files("skylake", line, newleak=status)
        host = load("module_utils._host").Host(kernel_trees.write_tree(tmp_path_factory.mktemp("host"), files))
        return load("module_utils._kernel.facts").gather_facts(host, catalogue)[0]

    return gather


def test_it_is_audited(audit):
    assert audit(None)["vulnerabilities"]["newleak"]["state"] == "unreported"
    for token in ("newleak=off", "clearcpuid=newleak_ctrl"):
        found = audit("Vulnerable", token)["vulnerabilities"]["newleak"]
        assert (found["title"], found["cves"], found["state"]) == ("NewLeak", ["CVE-2099-12345"], "vulnerable")
        assert found["remedy"]["remove"] == [token]


def test_it_is_judged(load, catalogue, audit):
    policy = load("plugin_utils._policy.read.load").load_policy(POLICY, catalogue)
    on_host = load("plugin_utils._policy.situation").HostPolicy(
        policy, "web1", [], catalogue, datetime.date(2027, 1, 1)
    )

    def judge(facts):
        return load("plugin_utils._policy.evaluate").evaluate(on_host, facts, None)

    assert judge(audit(FENCED))["findings"] == []
    verdict = judge(audit("Vulnerable", "newleak=off"))
    assert not verdict["passes"]
    assert [finding["subject"] for finding in verdict["findings"]] == ["newleak"]


@pytest.mark.parametrize(
    ("token", "status", "result"),
    [
        ("newleak=off", "Vulnerable", "effective"),
        ("newleak=off", FENCED, "ineffective"),
        ("newleak=on", FENCED, "effective"),
        ("newleak=off", "Not affected", "not_applicable"),
        ("newleak=of", FENCED, "invalid"),
    ],
)
def test_its_parameter_is_verified(load, catalogue, audit, token, status, result):
    (check,) = load("module_utils._kernel.verify").verify([token], audit(status, token), catalogue)
    assert check["result"] == result


def test_it_gets_a_step_of_the_ladder(load, catalogue, audit):
    profile = load("plugin_utils._experiment.study").ladder_profiles(audit(FENCED), catalogue)["no_newleak"]
    assert profile["parameters"][-1] == "newleak=off"
    assert profile["ladder"] == {"step": "NewLeak", "opens": ["newleak"]}


def test_only_its_row_names_vmscape():
    naming = [path for path in (ROOT / "plugins").rglob("*.py") if "vmscape" in path.read_text().lower()]
    assert naming == [ROOT / "plugins" / TABLE]
