# SPDX-License-Identifier: GPL-3.0-or-later
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render import overview
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.findings import statements
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.terminal import summary

from tests.support.fleets import Run, add_policy, make_facts


def test_like_hosts_are_one_row_and_each_exposure_has_its_remedy(build):
    run = Run(playbook="audit")
    for number in range(30):
        run.target(f"web{number}", make_facts(mds="Vulnerable" if number < 10 else "Not affected"))
    report = build(run)
    assert [len(group["hosts"]) for group in report["exposure"]["groups"]] == [20, 10]
    ((vulnerability, finding, hosts),) = overview.open_findings(report)
    assert (vulnerability["name"], finding["remedy"]["kind"], len(hosts)) == ("mds", "microcode", 10)
    assert "on 10 of 30 hosts: MDS" in summary(report)


def test_microcode_is_compared_within_a_cpu_model_and_never_for_guests(build):
    run = Run(playbook="audit").target("a").target("b", make_facts(microcode="0x1"))
    run.target("c", make_facts("EPYC", "0x2")).target("guest", make_facts("EPYC", "0x3", virtual="guest"))
    models = build(run)["exposure"]["microcode"]
    assert [(one["differs"], [own["hosts"] for own in one["revisions"]]) for one in models] == [
        (True, [["a"], ["b"]]),
        (False, [["c"]]),
    ]


def test_only_a_kernel_that_says_so_is_safe_from_a_cve(build):
    run = Run(playbook="audit", cve={"id": "CVE-1", "vulnerabilities": ["mds", "srbds"]})
    texts = {"open": "Vulnerable", "partly": "Mitigation: x; SMT vulnerable", "old": "", "unsure": "Unknown"}
    for host, text in texts.items():
        run.target(host, make_facts(srbds=text))
    run.target("fine").target("lost", status="unreachable").target("blank", {**make_facts(), "vulnerabilities": {}})
    cve = build(run)["cve"]
    assert (cve["exposed"], cve["unknown"], cve["safe"]) == (
        ["open", "partly"],
        ["blank", "lost", "old", "unsure"],
        ["fine"],
    )


def test_a_host_without_any_status_is_not_called_mitigated(build):
    report = build(Run(playbook="audit").target("blank", {**make_facts(), "vulnerabilities": {}}))
    assert [statement.tone for statement in statements.for_summary(report)] == ["warn", "warn"]


def test_policy_results_and_changes_are_grouped(build):
    run = Run(playbook="enforce").target("lost", status="unreachable")
    for host, status in {"a": "fixable", "b": "fixable", "c": "excepted", "d": "compliant"}.items():
        add_policy(run.target(host), host, status, warnings=["SEC-142 expires soon."] * (status == "excepted"))
    for host in "ab":
        lines = {"before": f"root={host} mitigations=off", "after": f"root={host} nosmt"}
        run.add("change", host, action="enforce", result="applied", reason=None, **lines)
    report = build(run)
    assert (report["policy"]["failing"], report["policy"]["unchecked"]) == (["a", "b"], ["lost"])
    assert [(one["status"], one["hosts"]) for one in report["policy"]["findings"]] == [
        ("fixable", ["a", "b"]),
        ("excepted", ["c"]),
    ]
    text = summary(report)
    assert "2 hosts break the policy" in text and "SEC-142 expires soon." in text
    assert "enforce applied +nosmt -mitigations=off (a and b)" in text
