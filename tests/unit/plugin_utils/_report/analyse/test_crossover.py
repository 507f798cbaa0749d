# SPDX-License-Identifier: GPL-3.0-or-later
import json
import math
import re
from xml.etree import ElementTree

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.support.fleets import Run, measured_fleet, only

STUFFING = {"current": {"parameters": []}, "stuffing": {"parameters": ["retbleed=stuff"]}}
HEADER = "host,profile,boot,period,workload,metric,value,better\n"


def cpu(report):
    return only(report["comparisons"], metric="cpu_per_request")


def answer(report):
    return " ".join(only(only(report["cohorts"])["contrasts"])["answer"])


def test_the_answer_is_the_saving_without_the_swing_between_periods(build, validator):
    report = build(Run().crossover(swing=0.5, noise=0.005))
    validator.validate(report)
    row, cohort = cpu(report), only(report["cohorts"])
    assert (row["scope"], row["hosts"], row["degrees_of_freedom"], row["verdict"]) == ("cohort", 10, 8, "faster")
    saving = re.search(
        r"saves (.*)% of CPU per request against 'current' \(95% interval (.*)% to (.*?)%", answer(report)
    )
    point, low, high = map(float, saving.groups())
    assert 5 < low < 100 * -math.expm1(-0.06) < high < 7 and point == round(row["cost_percent"], 1)
    assert only(report["indexes"])["interval_percent"] == row["interval_percent"]
    assert only(cohort["contrasts"])["capacity"]["hosts"] == pytest.approx(row["cost_percent"] / 10, abs=1e-3)
    assert (cohort["design"], cohort["notes"], cohort["confounders"]) == ("crossover", [], [])


def test_nothing_shows_one_hosts_own_difference(build):
    report = build(Run().crossover(swing=0.5))
    assert {row["scope"] for row in report["comparisons"] + report["indexes"]} == {"cohort"}
    assert "range_percent" not in cpu(report)
    assert [boot["values"] for boot in report["hosts"]["web0"]["boots"]] == [{}, {}]


def test_unequal_sides_bias_neither_the_change_nor_the_values(build):
    run = Run().crossover(swing=0.5, noise=0.001)
    for host in ("web1", "web3", "web5"):
        run.remove("measurement", host=host, boot_id=f"run-1-first-{host}-2")
    report = build(run)
    row = cpu(report)
    assert row["hosts"] == 7 and math.log(row["reference_value"] / row["profile_value"]) == pytest.approx(
        0.06, abs=2e-3
    )
    assert row["reference_value"] == pytest.approx(0.004 * math.exp(0.25), rel=0.03)
    assert only(report["cohorts"])["notes"] == ["Left out, for want of a figure in two periods: web1, web3 and web5."]


def test_each_sides_share_of_the_traffic(build):
    report = build(Run().crossover(5, saving=0.5, extra_traffic=math.log(1.1)))
    first, second = only(report["cohorts"])["periods"]
    assert (first["start"], first["end"]) == ("2026-03-01T10:15:00Z", "2026-03-01T10:45:00Z")
    side = only(second["sides"], profile="unmitigated")
    assert side["traffic"] == pytest.approx(dict.fromkeys(["web0", "web2", "web4"], 880), rel=0.01)
    assert (side["share_percent"], side["share_per_host_percent"]) == pytest.approx((330 / 5.3, 110 / 5.3), rel=0.01)
    assert cpu(report)["verdict"] == "faster"
    assert re.search(r"on 2 of 5 hosts in period 1 .* A host had (9\.|10\.)\d% more traffic", answer(report))


@pytest.mark.parametrize(
    ("saving", "extra_traffic", "verdict"),
    [
        (0.028, 0.18, "withheld"),  # Idle time spread over more requests.
        (0.06, 0.06, "withheld"),  # A balancer that evens out utilisation.
        (0.06, -0.06, "withheld"),  # A latency falls with the load.
        (0, 0.05, "withheld"),  # The load may hide a cost.
        (0.06, 0.02, "faster"),
        (0, 0, "negligible"),
    ],
)
def test_a_verdict_must_withstand_the_difference_in_load(build, saving, extra_traffic, verdict):
    assert cpu(build(Run().crossover(10, saving, extra_traffic, noise=0.004)))["verdict"] == verdict


def test_without_a_verdict_nothing_is_concluded(tmp_path, validator):
    run = Run(budget_percent=50).crossover(extra_traffic=0.06, profiles=STUFFING)
    report = publish([run.save(tmp_path)], tmp_path)
    validator.validate(report)
    assert (cpu(report)["withheld"], cpu(report)["interval_percent"]) == ("load", None)
    assert "no verdict" in answer(report) and "evens out utilisation" in answer(report)
    assert only(only(report["cohorts"])["contrasts"])["capacity"] is None
    assert "more traffic" in only(only(report["recommendations"])["passed_over"])["reason"]
    assert not report["budget"]["breaches"] and "no verdict" in report["budget"]["unproven"][0]
    metrics = (tmp_path / "metrics.prom").read_text()
    assert 'cause="load"} 1' in metrics and "change_ratio" not in metrics and "workload_value" not in metrics
    costs = ElementTree.parse(tmp_path / "junit.xml").find("testsuite[@name='costs']")
    assert costs.get("tests") == costs.get("skipped") == "2"


def test_a_verdict_leads_to_advice_and_holds_against_a_budget(build):
    report = build(Run(budget_percent=2).crossover(profiles=STUFFING))
    assert only(report["recommendations"])["profile"] == "stuffing"
    assert len(report["budget"]["breaches"]) == 1


def test_smt_is_flagged_and_gives_no_capacity_or_advice(build):
    run = Run().crossover(profiles=STUFFING)
    for boot in run.find("boot", profile="stuffing"):
        boot["state"]["smt"] = "on"
    report = build(run)
    assert cpu(report)["confounded_hosts"] == 10 and "SMT differs" in answer(report)
    assert only(report["recommendations"])["profile"] is None
    assert only(only(report["cohorts"])["contrasts"])["capacity"] is None


def test_a_latency_gives_no_capacity(build):
    run = Run().crossover()
    for measurement in run.find("measurement"):
        measurement["metrics"] = [{**measurement["metrics"][1], "primary": True}]
    report = build(run)
    assert "of p99 latency" in answer(report) and "capacity" not in answer(report)


@pytest.mark.parametrize("fault", ["rebooted", "no traffic"])
def test_a_host_that_lost_a_window_loses_its_pair(build, fault):
    run = Run().crossover()
    if fault == "rebooted":
        run.add("boot", "web0", boot=2, boot_id="new", profile="unmitigated", attempt="first", rejected="It rebooted.")
    else:
        run.find("measurement", host="web0")[1]["traffic"] = 0
    report = build(run)
    assert cpu(report)["hosts"] == 9 and only(report["problems"])["hosts"] == ["web0"]


def test_only_the_cohorts_last_attempt_counts(build):
    report = build(Run().crossover(8, saving=0.5, attempt="z").crossover(6, attempt="a"))
    assert cpu(report)["hosts"] == 6 and cpu(report)["change_percent"] < 10
    assert only(report["cohorts"])["size"] == 8
    assert {host for one in report["problems"] for host in one["hosts"]} == {"web6", "web7"}


def test_an_attempt_that_was_cut_short_has_no_figure(build):
    report = build(Run().crossover(8).crossover(4, attempt="again", windows=1))
    assert report["comparisons"] == [] and "No host has a workload scored under both" in answer(report)


@pytest.mark.parametrize("extra_traffic", [0, 0.06])
def test_samples_import_back_to_the_same_rows(tmp_path, build, extra_traffic):
    report = publish([Run().crossover(extra_traffic=extra_traffic).save(tmp_path / "run")], tmp_path / "run")
    again = publish([tmp_path / "run/samples.csv"], tmp_path / "again")
    assert (again["comparisons"], again["indexes"]) == (report["comparisons"], report["indexes"])
    assert (tmp_path / "again/samples.csv").read_text() == (tmp_path / "run/samples.csv").read_text()
    assert build(tmp_path / "run", tmp_path / "run/samples.csv")["comparisons"] == report["comparisons"]


def test_samples_tell_periods_of_one_boot_from_boots(tmp_path, build):
    run = Run().measure("web")
    run.find("plan")[0]["method"] = "host_switch"
    publish([run.save(tmp_path)], tmp_path)
    assert only(build(tmp_path / "samples.csv")["cohorts"])["method"] == "host_switch"


def test_a_baseline_compares_the_costs_of_two_crossovers_and_never_their_speeds(tmp_path, validator):
    def since(earlier, name):
        now = Run("now", day=2).crossover(saving=0.2, swing=-0.3).save(tmp_path / name / "now")
        report = publish([now], now, earlier.save(tmp_path / name / "earlier"))
        validator.validate(json.loads(json.dumps(report)))
        return report["baseline"]

    baseline = since(Run(seed=2).crossover(), "alike")
    cost = only(baseline["cost"])
    assert (cost["scope"], cost["hosts"], cost["verdict"], baseline["speed"]) == ("cohort", 10, "rose", [])
    for name, earlier in (("no verdict", Run().crossover(extra_traffic=0.1)), ("did not compare", measured_fleet(4))):
        baseline = since(earlier, name)
        assert baseline["cost"] == [] and name in only(baseline["unpaired"])["reason"]


def table(layout):
    """A word for each host, with a letter for each period. B is 10% faster, and each period 30% more than the last."""
    rows = []
    for host, word in enumerate(layout.split()):
        for period, profile in enumerate(word):
            boot = 1 + sum(word[earlier] != word[earlier + 1] for earlier in range(period))
            value = (100 + host) * 1.3**period * (1.1 if profile == "B" else 1) * (1 + (host * period % 3) / 1000)
            rows += [
                f"h{host},{profile},{boot},day {period},db,tps,{value + run / 100:.3f},higher\n" for run in range(3)
            ]
    return HEADER + "".join(row for row in rows if ",.," not in row)


@pytest.fixture
def load(build, tmp_path):
    def report_of(text):
        (tmp_path / "numbers.csv").write_text(text)
        return build(tmp_path / "numbers.csv")

    return report_of


@pytest.mark.parametrize("layout", ["AB BA AB AB", "AB AB AA AA", "AABB BBAA A.BB BB.A", "ABC BCA CAB ACB BAC CBA"])
def test_imported_periods_are_taken_out(load, layout):
    report = load(table(layout))
    row = only(report["comparisons"], profile="B")
    assert (row["change_percent"], row["verdict"]) == (pytest.approx(10, abs=0.2), "faster")
    assert report["warnings"] == [] and "traffic is not known" in only(report["cohorts"])["notes"][0]


def test_all_before_and_all_after_gives_no_verdict(load):
    report = load(table("AAB " * 6))
    assert only(report["comparisons"])["withheld"] == "period"
    assert "cannot be told from the period" in answer(report)


def test_a_period_of_one_host_is_pointed_out(load):
    assert "dya 1" in load(table("AB BA AB BA").replace("h3,A,2,day", "h3,A,2,dya"))["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("AB BA").replace("h1,A,2,day 1", "h1,A,2,"), "line 11: there is no period"),
        (table("AB BA").replace("day 1", "day 0"), "line 5: h0 runs 'B' in period 'day 0'"),
        (table("AB BA").replace("h1,A,2,day", "h1,A,2,Day"), "line 11: period is 'Day 1'"),
        (table("AB" * 101), "limit of 200 periods"),
        (table("AB").replace("better", "better,traffic").replace("higher", "higher,lots"), "traffic 'lots' is not"),
    ],
    ids=["missing", "two profiles", "spelling", "too many", "traffic"],
)
def test_bad_periods_get_their_line_and_cause(load, text, message):
    with pytest.raises(MitigationError, match=message):
        load(text)
