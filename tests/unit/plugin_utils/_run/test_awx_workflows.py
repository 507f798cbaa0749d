# SPDX-License-Identifier: GPL-3.0-or-later
"""The workflows of awx/ on simulated hosts, run by a model of the rules that AWX 24.6.1 was seen to follow."""

import re

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.bridge import awx_words

from tests.simulation.awx import Awx
from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees

AUDIT, APPROVE, WINDOWS = (
    f"Mitigations - {name}" for name in ("audit and report", "approve and enforce", "roll out in windows")
)
BAD = f"{boot_trees.LINE} mitigations=off"


def fleet_of(folder, good="", bad=""):
    return QuickFleet(folder, *good, *bad, line=dict.fromkeys(good, boot_trees.LINE) | dict.fromkeys(bad, BAD))


def changed(fleet):
    return "".join(name for name, host in fleet.items() if host.boots and "mitigations=off" not in host.line)


def test_the_nightly_audit_is_green_and_says_where_its_results_are(tmp_path):
    run = Awx(fleet_of(tmp_path, "ab")).workflow(AUDIT)

    assert run.is_green and set(run.report["hosts"]) == {"a", "b"}
    assert run.jobs["report"].says("mitigation_deliver_host ('Deliver the report to' in the survey)")
    assert not any(job.says("mitigation-reports") for job in run.jobs.values())


def test_a_host_that_breaks_the_policy_fails_the_workflow_with_its_report_built(tmp_path):
    run = Awx(fleet_of(tmp_path, "a", "b")).workflow(AUDIT)

    assert not run.is_green and set(run.report["hosts"]) == {"a", "b"}
    assert run.jobs["report"].says("b: The host breaks the policy")


def test_the_hosts_of_a_slice_without_results_fail_the_workflow_and_show_in_the_report(tmp_path):
    run = Awx(fleet_of(tmp_path, "ab"), dying=["audit 2"]).workflow(AUDIT)

    assert not run.is_green and run.jobs["report"].says("nothing is known of b")
    assert {name: host["status"] for name, host in run.report["hosts"].items()} == {"a": "audited", "b": "failed"}


def test_an_approved_run_with_no_answers_makes_the_change_and_a_denied_one_does_not(tmp_path):
    fleet = fleet_of(tmp_path, "a", "b")
    denied = Awx(fleet).workflow(APPROVE, approve=lambda: False)
    assert not denied.is_green and not changed(fleet)
    assert re.search(r"mitigation_digest=\w+ \('Approved digest' in the survey\)", denied.jobs["preview"].output)
    assert " -e " not in denied.jobs["preview"].output

    assert Awx(fleet).workflow(APPROVE).is_green and changed(fleet) == "b"


@pytest.mark.parametrize(
    ("dying", "answers", "message"),
    [
        (["enforce"], {}, "still to be made on 1 host (a)"),
        ([], {"mitigation_deadline": "1m"}, "still to be made on 1 host (a)"),
    ],
)
def test_an_approved_run_that_leaves_a_change_unmade_fails(tmp_path, dying, answers, message):
    run = Awx(fleet_of(tmp_path, bad="a"), dying).workflow(APPROVE, **answers)

    assert not run.is_green and run.jobs["report"].says(message) and run.report["hosts"]


def test_an_approved_run_fails_if_its_policy_no_longer_asks_for_the_change(tmp_path):
    fleet, policy = fleet_of(tmp_path, bad="a"), tmp_path / "policy.yml"
    policy.write_text("rules: [{name: all, forbid: mitigations=off}]")

    run = Awx(fleet).workflow(APPROVE, lambda: policy.write_text("rules: [{name: all}]"), mitigation_policy=str(policy))

    assert not run.is_green and run.jobs["report"].says("a change on a that has not been made") and not changed(fleet)


def test_a_rollout_takes_as_many_windows_as_it_needs_and_reboots_only_in_them(tmp_path):
    fleet, reboots = fleet_of(tmp_path, bad="abc"), []

    def slow_reboot(name, **__):
        reboots.append(awx.time_of_day())
        fleet.wait(600)
        fleet[name].reboot()

    fleet.reboot, awx = slow_reboot, Awx(fleet, variables={"mitigation_reboot_seconds": 600})
    awx.set_time_of_day(12)
    run = awx.workflow(WINDOWS, mitigation_awx_windows="22:00-22:48", mitigation_soak_seconds=0)

    assert run.is_green and changed(fleet) == "abc"
    assert [node for node in run.jobs if "-" in node] == ["wait-1", "window-1", "wait-2", "window-2", "wait-3"]
    assert all(22 <= hour < 22.8 for hour in reboots)


@pytest.mark.parametrize("trouble", ["panic", "death"])
def test_no_window_follows_one_that_failed(tmp_path, trouble):
    fleet = fleet_of(tmp_path, "a")
    fleet["a"].inject(panics_with="pti=on")
    policy = "{rules: [{name: all, parameters: pti=on}]}"

    run = Awx(fleet, ["window-1"] if trouble == "death" else []).workflow(WINDOWS, mitigation_policy=policy)

    assert not run.is_green and list(run.jobs)[-3:] == ["window-1", "wait-2", "report"] and run.report["hosts"]


def test_a_mistake_in_the_windows_shows_before_the_approval(tmp_path):
    run = Awx(fleet_of(tmp_path, bad="a")).workflow(WINDOWS, mitigation_awx_windows="nightly")

    assert list(run.jobs) == ["preview"] and run.jobs["preview"].says("('Change windows' in the survey) must be")


def test_a_slice_says_why_it_cannot_see_a_host():
    text = "'shop' is to run on loadgen, which is not a host of the inventory."
    assert "job slicing to 1" in awx_words.reword(text, {"awx_job_id": 1, "awx_job_slice_count": 2})
    assert awx_words.reword(text, {"awx_job_id": 1}) == text


def test_a_preview_names_every_host(tmp_path):
    run = Awx(fleet_of(tmp_path, bad="abcdefgh")).workflow(APPROVE, approve=lambda: False)

    assert run.jobs["preview"].says("a, b, c, d, e, f, g, h: remove mitigations=off")


def test_long_output_comes_in_events_that_awx_shows_whole():
    hosts = ", ".join(f"wéb-{number}.example.com" for number in range(2000))
    text = "\n".join(["first", "", hosts, *["ü" * 40] * 100, "", "last"])

    events = list(awx_words.events(text))

    assert max(len(event.replace("\n", "\r\n").encode()) for event in events) <= 1024
    assert "".join(events).split() == text.split()
