# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.cohorts import (
    PlannedHost,
    experiment_cohorts,
    planning_cohort,
)

from tests.support.fleets import Run, make_facts, measured_fleet, only

HARDWARE = planning_cohort(make_facts(), [], [])
OTHER = {"current": {"parameters": []}, "no_pti": {"parameters": ["pti=off"]}}


def planned(run):
    hosts = [PlannedHost(plan["host"], HARDWARE, run.header["hosts"][plan["host"]], plan) for plan in run.find("plan")]
    return dict(zip((host.name for host in hosts), experiment_cohorts(hosts), strict=True))


@pytest.mark.parametrize(
    "settings", [{"profiles": OTHER}, {"workloads": {"nginx": ("application", 1)}}, {"options": {"a": 1}}, {"runs": 4}]
)
@pytest.mark.parametrize("merged", [False, True])
def test_the_plan_and_the_report_split_like_hardware_by_settings_and_name_the_groups(build, settings, merged):
    web = measured_fleet(2, groups=["eu", "web"], rounds=1)
    db = measured_fleet(2, Run("db") if merged else web, "db", groups=["db", "eu"], rounds=1, **settings)
    expected = {f"{group}{number}": f"{HARDWARE}, group {group}" for group in ("web", "db") for number in (0, 1)}
    assert merged or planned(web) == expected
    report = build(db.target("spare", groups=["db", "eu"]), *[web] * merged)
    assert {name: host["cohort"] for name, host in report["hosts"].items()} == expected | {"spare": expected["db0"]}
    assert only(report["cohorts"], name=expected["db0"])["size"] == 3


@pytest.mark.parametrize(
    ("groups", "labels"),
    [
        ([["a"], ["b"], ["c"]], ["group a+b", "group a+b", "group c"]),
        ([["web"], ["web"], ["web", "canary"]], ["other hosts", "other hosts", "group canary"]),
        ([["web"], ["web"], ["web"]], ["settings 1", "settings 1", "settings 2"]),
    ],
)
def test_cohorts_get_different_names_whatever_their_groups(groups, labels):
    run = Run().measure("h0", groups=groups[0]).measure("h1", groups=groups[1]).measure("h2", groups=groups[2], runs=4)
    assert list(planned(run).values()) == [f"{HARDWARE}, {label}" for label in labels]


def test_each_hosts_own_address_makes_no_cohort_of_its_own(build):
    run = Run()
    for host in "abc":
        run.measure(host, options={"url": f"http://{host}:80/health", "server": f"{host}:6379"}, rounds=1)
    assert set(planned(run).values()) == {HARDWARE} == {only(build(run)["cohorts"])["name"]}


def test_a_sample_keeps_the_names_that_the_plan_gave_to_all_hosts(build):
    run = Run().measure("web0", groups=["web", "rack1"]).measure("db0", groups=["db", "rack2"], profiles=OTHER)
    run.target("web1", groups=["web", "rack2"])
    names = {"web0": f"{HARDWARE}, group web", "db0": f"{HARDWARE}, group db", "web1": f"{HARDWARE}, group web"}
    for record in (*run.find("plan"), *run.find("outcome", host="web1")):
        record["cohort"] = names[record["host"]]
    assert {name: host["cohort"] for name, host in build(run)["hosts"].items()} == names


def test_like_hardware_of_another_tier_is_in_neither_the_capacity_nor_the_advice(build):
    profiles = {"current": {"parameters": []}, "stuffed": {"parameters": ["retbleed=stuff"]}}
    run = measured_fleet(4, groups=["eu", "web"], profiles=profiles, gains={"stuffed": 0.3})
    run.target("db0", groups=["db", "eu"], status="skipped", reason="It cannot be tried.")
    run.target("web9", groups=["eu", "rack1", "web"], status="skipped", reason="It cannot be tried.")
    report = build(run, Run("audit", "audit").target("db1", groups=["db", "eu"]))
    cost = only(report["indexes"], scope="cohort", metric="application")["cost_percent"]
    assert only(report["cohorts"])["contrasts"][0]["capacity"]["hosts"] == pytest.approx(5 * cost / 100, abs=1e-3)
    assert only(report["recommendations"])["hosts"] == ["web0", "web1", "web2", "web3", "web9"]
    assert report["hosts"]["db0"]["cohort"] == report["hosts"]["db1"]["cohort"] == f"{HARDWARE}, outside the experiment"
