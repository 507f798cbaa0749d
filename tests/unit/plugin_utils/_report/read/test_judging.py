# SPDX-License-Identifier: GPL-3.0-or-later
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.findings import statements
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.terminal import summary

from tests.support.fleets import Run, add_policy, make_facts, only
from tests.support.policy_support import policy

RELEASED = Path(__file__).parents[4] / "fixtures" / "format-1"


def audit(name, day, *passing):
    run = Run(name, "audit", day, policy=True, cve={"id": "CVE-2018-12130", "vulnerabilities": ["mds"]})
    for host in passing:
        add_policy(run.target(host), host, "compliant")
    return run


def assert_unjudged_everywhere(folder, host):
    report = publish([folder], folder)
    for text in (summary(report), *((folder / name).read_text() for name in ("report.md", "report.html"))):
        assert f"1 host could not be judged by the policy, which is no pass: {host}." in text
        assert "Every checked host" not in text
    assert host in report["policy"]["failing"] + report["policy"]["unchecked"]
    metrics = (folder / "metrics.prom").read_text()
    assert "_policy_failing_hosts 1\n" in metrics and "_policy_unjudged_hosts 1\n" in metrics
    case = ElementTree.parse(folder / "junit.xml").find(f"*[@name='policy']/testcase[@name='{host}']")
    assert case[0].tag in ("error", "failure")
    return report


@pytest.mark.parametrize("fate", ["unreachable", "failed", "interrupted", "left out"])
def test_a_second_audit_never_uses_the_first_ones_facts(tmp_path, validator, fate):
    audit("first", 1, "a", "b").save(tmp_path)
    second = audit("second", 2, "a")
    if fate == "left out":
        second.header["replaces"] = ["first"]
    else:
        second.header["hosts"]["b"] = []
    if fate in ("unreachable", "failed"):
        second.add("outcome", "b", status=fate, reason="No answer.", restored=None)
    report = assert_unjudged_everywhere(second.save(tmp_path), "b")
    assert (report["cve"]["unknown"], only(report["exposure"]["groups"])["hosts"]) == (["b"], ["a"])
    assert "good" not in {statement.tone for statement in statements.for_summary(report)}
    validator.validate(report)


def test_new_facts_do_not_inherit_an_old_verdict(tmp_path):
    audit("first", 1, "a").save(tmp_path)
    assert_unjudged_everywhere(audit("second", 2).target("a").save(tmp_path), "a")


def test_a_policy_with_no_host_reached_is_still_in_the_headline_and_the_metrics(tmp_path):
    assert_unjudged_everywhere(audit("only", 1).target("a", status="unreachable").save(tmp_path), "a")


def test_a_host_lost_after_it_passed_has_not_passed(tmp_path):
    run = audit("only", 1, "a")
    run.add("outcome", "a", status="unreachable", reason="It did not come back.", restored=False)
    assert_unjudged_everywhere(run.save(tmp_path), "a")


@pytest.mark.parametrize(
    "stored",
    [
        {"rules": [], "warnings": ["No rule of the policy applies to this host."]},
        {"warnings": ["The rule 'a' has no minimum microcode for the CPU 06-55-04, so that was not judged."]},
        {"warnings": ["The rule 'a' requires SMT off, but a guest cannot see its hypervisor's SMT."]},
        {"status": "unjudged", "passes": False},
    ],
)
def test_a_stored_verdict_that_judged_nothing_is_unjudged(tmp_path, stored):
    run = audit("only", 1, "a", "b")
    only(run.find("policy", host="b")).update(stored)
    assert assert_unjudged_everywhere(run.save(tmp_path), "b")["hosts"]["b"]["policy"] == "unjudged"


def test_a_stored_state_is_read_again_from_its_status_line(build):
    facts = make_facts(spectre_v2="Mitigation: Retpolines; BHI: Syscall hardening, KVM: SW loop")
    assert facts["vulnerabilities"]["spectre_v2"]["state"] == "mitigated"
    report = build(Run(playbook="audit").target("a", facts))
    assert only(report["exposure"]["groups"])["states"]["spectre_v2"] == "partial"


def test_unreadable_boot_files_name_a_host_and_do_not_fail_it(build):
    run = audit("only", 1, "a", "b")
    only(run.find("policy", host="b"))["boot_unread"] = True
    report = build(run)
    assert report["policy"]["failing"] == [] and "the next boot is not judged: b." in summary(report)


def test_merged_runs_keep_their_hosts_and_say_which_were_read_earlier(build):
    report = build(audit("first", 1, "a"), audit("second", 2, "b"))
    text = " ".join(summary(report).split())
    assert "passed the policy when it was last read" in text and "as long ago as 2026-03-01 09:30 UTC: a." in text
    assert "good" not in {statement.tone for statement in statements.for_summary(report)}


@pytest.mark.parametrize(("expires", "status"), [("2999-01-01", "excepted"), ("2020-01-01", "fixable")])
def test_a_given_policy_judges_the_stored_facts_as_of_today(tmp_path, expires, status):
    exception = {"hosts": "a", "rules": "a", "expires": expires}
    rules = policy({"parameters": "nosmt"}, exceptions=[exception])
    report = publish([RELEASED / "audit"], tmp_path, policy=rules)
    assert [host["policy"] for host in report["hosts"].values()] == [status, "fixable"]


@pytest.mark.parametrize("rule", [{"forbid": "mitigations=off"}, {"require": {"meltdown": "mitigated"}}])
def test_an_exception_granted_after_measuring_needs_no_new_boot(tmp_path, rule):
    def reasons(*exceptions):
        report = publish([RELEASED / "finished"], tmp_path, policy=policy(rule, exceptions=exceptions))
        return json.dumps(only(report["recommendations"])["passed_over"])

    exception = {"hosts": "all", "allow": "mitigations=off", "expires": "2999-01-01"}
    assert "The policy forbids it" in reasons()
    assert "The policy forbids it" in reasons(exception | {"trials_only": True})
    assert "policy" not in reasons(exception)


def test_a_released_report_pairs_only_where_its_records_tell_its_settings(tmp_path):
    finished = RELEASED / "finished"
    assert publish([finished], tmp_path / "out", finished / "report.json")["baseline"]["cost"]
    (tmp_path / "old.json").write_bytes((finished / "report.json").read_bytes())
    baseline = publish([finished], tmp_path / "out", tmp_path / "old.json")["baseline"]
    assert not baseline["cost"] and "does not hold its settings" in baseline["unpaired"][0]["reason"]
