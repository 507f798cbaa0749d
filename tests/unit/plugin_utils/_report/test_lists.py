# SPDX-License-Identifier: GPL-3.0-or-later
"""What a security team takes from an audit: answers about CVEs, what to do first, and lists for other tools."""

import csv
import json

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render import terminal

from tests.support.fleets import Run
from tests.support.kernel_trees import facts_of, server

ADVISORY = """
advisories:
  drip:
    vendor: intel
    cves: [CVE-2099-0001]
    affected:
      50657: 0x5003a00
"""
ODD = "=cmd|web[1:3]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Last night's audit knew of no CVE, catalogue or policy."""
    root, run = tmp_path_factory.mktemp("lists"), Run(playbook="audit")
    run.target("old", server("06-55-07", 0x5003604), ["db"]).target("new", server("06-55-07", 0x5003A00), ["db"])
    run.find("facts", host="old")[0]["facts"]["microcode"].update(status="outdated", on_disk="0x5003901")
    run.target("guest", server("06-55-07", 1, "fpu ssbd md_clear hypervisor")).target(
        "amd", server("19-01-01", 0xA0011DB)
    )
    for name in ("web1", "web2", ODD):
        run.target(name, facts_of("skylake", "nopti", meltdown="Vulnerable"))
    run.target("lost", status="unreachable", reason="No route.")
    given = {"cve": "CVE-2099-0001, bpi; CVE-2017-5754 cve-2017-5754", "catalogue": ADVISORY}
    settings = settings_from(given | {"policy": "rules: [{require: {all: partial}}]"}, "report", ())
    options = {"cves": settings["cve"], "catalogue": settings["catalogue"]}
    publish([run.save(root / "night")], root / "morning", None, options, settings["policy"])
    return root / "morning"


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "report.json").read_text())


def test_stored_facts_answer_a_new_advisory_and_several_cves(report, validator):
    validator.validate(report)
    assert [cve["id"] for cve in report["cves"]] == ["CVE-2099-0001", "bpi", "CVE-2017-5754"]
    unknown = [ODD, "guest", "lost", "web1", "web2"]
    assert report["cves"][0] == {"id": "CVE-2099-0001", "exposed": ["old"], "safe": ["amd", "new"], "unknown": unknown}
    assert "CVE-2099-0001: 1 exposed, 5 unknown, 2 safe." in terminal.summary(report)
    assert report["cve"] == {**report["cves"][0], "vulnerabilities": ["drip"]}
    assert report["hosts"]["old"]["missing_fixes"] == ["branch_privilege_injection", "drip"]


def test_a_fixable_finding_comes_first_though_its_hosts_are_not_fixable(report):
    policy = report["policy"]
    assert report["hosts"]["web1"]["policy"] == "not_fixable"
    assert policy["fixable"] == policy["findings"][0]["hosts"] == [ODD, "web1", "web2"]
    assert [one["action"] for one in policy["actions"]] == ["remove nopti", "update the kernel"]
    assert "To do:\n- 3 hosts: remove nopti" in terminal.summary(report)
    kinds = [one["kind"] for one in report["exposure"]["actions"]]
    assert list(dict.fromkeys(kinds)) == ["parameter", "microcode", "kernel", "hypervisor", "none"]


def test_hosts_csv_has_a_row_for_each_host(folder, report):
    with (folder / "hosts.csv").open() as file:
        rows = {row["host"]: row for row in csv.DictReader(file)}
    assert list(rows) == [f"'{ODD}", *list(report["hosts"])[1:]] and next(iter(rows["old"])) == "host"
    old = {"groups": "db", "guest": "no", "microcode_status": "outdated", "CVE-2099-0001": "exposed"}
    assert rows["old"].items() >= old.items() and "drip" in rows["old"]["exposed_to"].split()
    assert rows["lost"].items() >= {"unknown": "all", "policy": "unchecked", "bpi": "unknown", "guest": ""}.items()
    assert rows["web1"]["to_do"] == "remove nopti | update the kernel"


def test_ansible_reads_the_inventory(folder):
    groups = InventoryManager(DataLoader(), [str(folder / "inventory.yml")]).get_groups_dict()
    assert groups["cve_2099_0001"] == groups["bpi"] == groups["microcode_outdated"] == ["old"]
    assert groups["cve_2017_5754"] == groups["policy_fixable"] == ["web1", "web2"]
    assert "lost" in set(groups["policy_failing"]) & set(groups["bpi_unknown"]) & set(groups["mitigations_unread"])
    assert not [name for name in groups["all"] if name.startswith("=")]


def test_what_is_not_known_of_a_host_has_no_series(folder):
    lines = (folder / "metrics.prom").read_text().replace("specfleet_mitigations_host_", "").splitlines()
    assert {'cve{host="old",cve="bpi",answer="exposed"} 1', 'microcode_missing_fixes{host="old"} 2'} <= set(lines)
    assert {'read{host="lost"} 0', 'policy_failing{host="lost"} 1', 'policy_fixable{host="web1"} 1'} <= set(lines)
    assert not [line for line in lines if line.startswith("microcode") and ("guest" in line or "lost" in line)]


def test_a_stored_question_also_goes_to_a_newer_advisory(build):
    run = Run(playbook="audit", cve={"id": "CVE-2017-5754", "vulnerabilities": ["meltdown"]})
    run.target("old", server("06-55-07", 0x5003604))
    catalogue = settings_from({"catalogue": ADVISORY.replace("2099-0001", "2017-5754")}, "report", ())["catalogue"]
    assert build(run)["cve"]["safe"] == build(run, catalogue=catalogue)["cve"]["exposed"] == ["old"]
