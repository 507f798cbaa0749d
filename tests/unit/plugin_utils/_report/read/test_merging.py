# SPDX-License-Identifier: GPL-3.0-or-later
import shutil

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.storable import storable_options
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.baseline import since
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read import inputs

from tests.support.fleets import PROFILES, Run, make_facts, measured_fleet, only


def test_slices_merge_into_one_cohort_in_any_order(build, tmp_path):
    report = build(measured_fleet(2, Run("a"), rounds=1), measured_fleet(2, Run("b", seed=2), "db", rounds=1))
    assert only(report["comparisons"], scope="cohort", workload="syscall")["hosts"] == 4
    assert report == build(tmp_path / "b", tmp_path / "a") == build(tmp_path)


def test_records_count_once_however_they_are_given(build, tmp_path):
    folder = measured_fleet(2).save(tmp_path / "run")
    copy = shutil.copytree(folder, tmp_path / "copy")
    for path in (copy / "records").glob("web*"):
        path.write_text("".join(path.read_text().splitlines(keepends=True)[:9]))
    joined = tmp_path / "all.jsonl"
    joined.write_text("".join(path.read_text() for path in sorted((folder / "records").iterdir(), reverse=True)))
    assert build(folder) == build(copy, folder, folder / "records", joined) == build(joined)


def test_a_host_measured_twice_counts_once_and_is_marked_exploratory(build):
    report = build(measured_fleet(3, Run("a"), rounds=2), measured_fleet(1, Run("b", day=2, seed=2), rounds=2))
    assert only(report["comparisons"], scope="cohort", workload="redis")["hosts"] == 3
    assert only(report["comparisons"], name="web0", workload="redis")["boots"] == [4, 4]
    assert report["cohorts"][0]["notes"][0].startswith("Exploratory")


def test_boots_from_before_and_after_an_update_are_never_pooled(build):
    later = measured_fleet(1, Run("b", day=2), facts=make_facts(microcode="0x9"))
    report = build(measured_fleet(1, Run("a")), later)
    assert [row["boots"] for row in report["comparisons"] if row["workload"] == "redis"] == [[4, 4], [4, 4]]
    assert (len(report["cohorts"]), report["hosts"]["web0"]["microcode"]) == (2, "0x9")


def test_a_later_audit_updates_the_exposure_and_hides_no_measurement(build, tmp_path):
    audit = (
        Run("audit", "audit", day=2).target("web0", make_facts(mds="Vulnerable")).target("web1", status="unreachable")
    )
    report = build(measured_fleet(2), audit)
    assert [host["status"] for host in report["hosts"].values()] == ["measured", "measured"]
    assert report["comparisons"] == build(tmp_path / "run-1")["comparisons"]
    assert only(report["exposure"]["groups"], hosts=["web0"])["states"]["mds"] == "vulnerable"
    assert "unreachable" in only(report["notes"], hosts=["web1"])["text"]


def test_an_interrupted_run_keeps_its_finished_boots_and_a_restore_brings_the_host_back(build, tmp_path):
    run = measured_fleet(1)
    run.remove("outcome")
    run.remove("measurement", boot_id=run.find("boot")[-1]["boot_id"])
    run.header["hosts"]["never_reached"] = ["db"]
    report = build(run)
    assert [(host["status"], host["restored"]) for host in report["hosts"].values()] == [
        ("skipped", None),
        ("failed", False),
    ]
    assert "interrupted" in report["hosts"]["web0"]["reason"]
    assert only(report["comparisons"], workload="redis")["boots"] == [4, 3]
    host = build(tmp_path / run.name, Run("later", "restore", day=2).target("web0", restored=True))["hosts"]["web0"]
    assert (host["status"], host["restored"]) == ("failed", True)


def test_a_host_interrupted_before_its_first_boot_is_not_called_restored(build):
    run = Run().target("web0")
    run.remove("outcome")
    run.add("claimed", "web0")
    assert build(run)["hosts"]["web0"]["restored"] is False


def test_a_boot_that_was_done_again_counts_once_and_outdates_the_outcome(build):
    run = measured_fleet(1)
    first = run.find("boot")[0]
    run.time = "2026-03-02T00:00:00Z"
    run.add("boot", **{**{key: first[key] for key in first.keys() - {"kind", "id", "time"}}, "boot_id": "again"})
    report = build(run)
    assert only(report["comparisons"], workload="redis")["boots"] == [3, 4]
    assert (report["hosts"]["web0"]["status"], report["hosts"]["web0"]["restored"]) == ("failed", False)


def test_measurements_join_the_period_that_they_name_and_otherwise_their_boot(build):
    by_boot, by_period = measured_fleet(1, Run("a")), measured_fleet(1, Run("b"))
    for record in (*by_period.find("boot"), *by_period.find("measurement")):
        record.update(period=record["boot_id"], boot_id="the only boot")
    for record in by_boot.find("measurement")[::2]:
        record["period"] = record["boot_id"]
    comparisons = build(by_period)["comparisons"]
    assert comparisons == build(by_boot)["comparisons"] and only(comparisons, workload="redis")["boots"] == [4, 4]


def test_a_measurement_of_another_period_does_not_count_for_its_boot(build):
    run = measured_fleet(1)
    run.find("measurement", workload="redis")[0]["period"] = "abandoned"
    assert only(build(run)["comparisons"], workload="redis")["boots"] == [3, 4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"format": 7}', "has format 7"),
        ('{"format": 1, "host": "web0"}', "host web0 is damaged"),
        ('{"format": 1}', "Rename"),
    ],
)
def test_unusable_records_are_refused_by_name(build, tmp_path, line, message):
    (path,) = (measured_fleet(1).save(tmp_path) / "records").glob("web0*")
    path.write_text(path.read_text() + line)
    with pytest.raises(MitigationError, match=message):
        build(tmp_path)


def test_a_torn_last_record_gives_one_warning(build, tmp_path):
    (path,) = (measured_fleet(1).save(tmp_path) / "records").glob("web0*")
    path.write_text(path.read_text()[:-20])
    (warning,) = build(tmp_path)["warnings"]
    assert "torn record" in warning


def test_bad_inputs_and_options_are_explained(build, tmp_path, monkeypatch):
    (tmp_path / "report.json").touch()
    for path, message in (("typo", "does not exist"), (".", "holds no records"), ("report.json", "give its folder")):
        with pytest.raises(MitigationError, match=message):
            build(tmp_path / path)
    with pytest.raises(MitigationError, match="mitigation_margin_percent is '-1'"):
        build(measured_fleet(2), margin_percent=-1)
    monkeypatch.setattr(inputs, "MOST_HOSTS", 1)
    with pytest.raises(MitigationError, match="limit of 1 hosts"):
        build(tmp_path)


@pytest.mark.parametrize(("hosts", "rounds", "scope"), [(1, 6, "host"), (8, 1, "cohort")])
def test_an_earlier_run_shows_what_an_update_changed(build, validator, hosts, rounds, scope):
    old_facts = make_facts(microcode="0x1", gather_data_sampling="Vulnerable: No microcode")
    earlier = build(measured_fleet(hosts, Run("old"), facts=old_facts, rounds=rounds, gains={"unmitigated": 0.2}))
    report = build(measured_fleet(hosts, Run("new", seed=2), level=900, rounds=rounds).target("newcomer"))
    changed = since(earlier, report)
    assert [(one["subject"], one["before"], one["after"]) for one in changed["changes"]] == [
        ("microcode", "0x1", "0x2007006"),
        ("gather_data_sampling", "vulnerable", "mitigated"),
    ]
    speed, cost = (only(changed[key], workload="syscall") for key in ("speed", "cost"))
    assert (speed["scope"], speed["verdict"], cost["verdict"]) == (scope, "slower", "rose")
    assert speed["change_percent"] == pytest.approx(-10, abs=1.5)
    assert (cost["cost_before_percent"], cost["cost_percent"]) == pytest.approx((18.1, 25.9), abs=1.5)
    sides = {name: side["change_percent"] for name, side in cost["sides"].items()}
    assert sides == pytest.approx({"current": -10, "unmitigated": -0.5}, abs=1.5)
    assert changed["new_hosts"] == ["newcomer"]
    validator.validate({**report, "comparisons": [], "baseline": changed})


@pytest.mark.parametrize(
    ("settings", "version", "reason"),
    [
        ({"options": {"clients": 9}}, "1.0", "the option clients"),
        ({"options": {"command": "./other"}}, "1.0", "the option command"),
        ({"runs": 7}, "1.0", "mitigation_runs_per_boot"),
        ({"profiles": PROFILES | {"unmitigated": {"parameters": ["pti=off"]}}}, "1.0", "'parameters' of the profile"),
        ({"profiles": PROFILES | {"current": {"parameters": [], "before": "x"}}}, "1.0", "'before' of the profile"),
        ({}, "2.0", "the tool's version (1.0, now 2.0)"),
    ],
)
def test_only_equal_settings_pair_with_a_baseline(build, settings, version, reason):
    run = measured_fleet(1, Run("new"), gains={"unmitigated": 0.9}, **settings)
    for measurement in run.find("measurement"):
        measurement["tool_version"] = version
    changed = since(build(measured_fleet(1, Run("old"))), build(run))
    assert changed["cost"] == changed["speed"] == []
    assert reason in only(changed["unpaired"], workload="redis", hosts=["web0"])["reason"]


def test_a_command_in_clear_pairs_with_its_fingerprint(build):
    options = {"command": "./bench", "environment": {"KEY": "value"}}
    earlier = build(measured_fleet(1, Run("old"), options=options))
    changed = since(earlier, build(measured_fleet(1, Run("new"), options=storable_options(options) | {"added": None})))
    assert changed["cost"] and not changed["unpaired"]


def test_reading_ahead_skips_no_host_and_leaves_a_lost_file_to_be_named(tmp_path):
    folder = measured_fleet(120, rounds=1).save(tmp_path / "run")
    found = inputs.Inputs([folder])
    assert sum(bool(records) for __, records in found.by_host(found.host_names())) == 120

    next(folder.glob("records/web99_*")).unlink()
    with pytest.raises(MitigationError, match=r"Cannot read the records in .*web99_"):
        list(found.by_host(found.host_names()))
