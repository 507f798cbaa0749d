# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import json
import os
import re
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report import wording
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import check_baseline, publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render import terminal
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.overview import cohort_views
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.page.host_figures import host_figures

from tests.support.fleets import Run, make_facts, measured_fleet, only, run_with_everything

ODD_NAME = '=1+1</script><img src=x>|[a](b) "q",\\ {{ 7*7 }} ]]>\n#x'
FILES = (
    "report.json",
    "report.md",
    "report.html",
    "samples.csv",
    "junit.xml",
    "metrics.prom",
    "hosts.csv",
    "inventory.yml",
    "recommended-policy.yml",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = run_with_everything(ODD_NAME).save(tmp_path_factory.mktemp("run"))
    publish([folder], folder)
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "report.json").read_text())


def test_the_schema_describes_every_key(report, validator):
    def closed(schema):
        if not isinstance(schema, dict):
            return [closed(one) for one in schema] if isinstance(schema, list) else schema
        inner = {key: closed(value) for key, value in schema.items()}
        return {**inner, "unevaluatedProperties": False} if "required" in schema else inner

    validator.check_schema(validator.schema)
    schema = closed(validator.schema)
    del schema["$defs"]["run"]["unevaluatedProperties"]
    brief = {**report, "comparisons": report["comparisons"][::9], "indexes": report["indexes"][::5]}
    jsonschema.Draft202012Validator(schema).validate(brief)
    assert not validator.is_valid({**brief, "comparisons": [{**report["comparisons"][0], "interval_percent": None}]})


def test_a_rebuilt_folder_holds_its_records_and_gives_the_same_bytes(folder, tmp_path):
    publish([folder], tmp_path / "a")
    publish([tmp_path / "a", folder], tmp_path / "a")
    for name in (*FILES, *(f"records/{path.name}" for path in (folder / "records").iterdir())):
        assert (tmp_path / "a" / name).read_bytes() == (folder / name).read_bytes(), name


def test_samples_import_back_to_the_same_numbers(folder, report, tmp_path, build):
    def figures(one):
        rows = [{**row, "confounded_hosts": 0} for row in one["comparisons"] + one["indexes"]]
        return sorted(
            json.dumps({**row, "left_out": [], "workloads": sorted(row.get("workloads", []))}) for row in rows
        )

    imported = publish([folder / "samples.csv"], tmp_path / "imported")
    assert figures(imported) == figures(report) == figures(build(folder, folder / "samples.csv"))
    assert build(tmp_path / "imported") == imported


def test_text_stays_text_in_every_format(folder):
    texts = {name: (folder / name).read_text() for name in FILES}
    assert "<img" not in texts["report.html"] and texts["report.html"].count("</script>") == 3
    prose = [line for line in re.sub(r"(?s)<pre>.*?</pre>", "", texts["report.md"]).split("\n") if line[:4] != "    "]
    assert not [line for line in prose if "<" in line or "[a](b)" in line or line.startswith("#x")]
    for table in re.findall(r"(?m)(?:^\|.*\n)+", texts["report.md"]):
        assert len({re.sub(r"\\.", "", line).count("|") for line in table.splitlines()}) == 1
    with (folder / "samples.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert f"'{ODD_NAME}0" in cells and not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert f"{ODD_NAME}0" in {case.get("name") for case in ElementTree.fromstring(texts["junit.xml"]).iter("testcase")}
    assert f"{ODD_NAME}0" in yaml.safe_load(texts["recommended-policy.yml"])["rules"][0]["hosts"]


@pytest.mark.parametrize("name", ["a;=1+1", "a,=1+1", 'a"b'])
def test_a_cell_that_a_spreadsheet_could_split_is_quoted(tmp_path, name):
    publish([Run().measure(name).save(tmp_path)], tmp_path)
    rows = (tmp_path / "samples.csv").read_text().splitlines()[1:]
    assert rows and all(row.startswith('"' + name.replace('"', '""') + '",') for row in rows)
    assert list(publish([tmp_path / "samples.csv"], tmp_path / "again")["hosts"]) == [name]


def test_control_characters_reach_no_file_or_terminal(tmp_path):
    name = "a\x1b[2J\x00\ud800\u202e"
    run = Run().measure(name, workloads={name: ("micro", 1)}).target("lost", status="failed", reason=name)
    texts = [terminal.summary(publish([run.save(tmp_path)], tmp_path))]
    texts += [(tmp_path / file).read_text() for file in FILES[:-1]]
    assert not re.search("[\x1b\x00\ud800\u202e]", "".join(texts))
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"


def test_emulation_is_marked_in_every_format(folder, report):
    for name in ("report.md", "report.html", "junit.xml", "recommended-policy.yml"):
        assert "Emulated CPU" in (folder / name).read_text()
    assert "emulator's cost" in terminal.summary(report)
    assert all(row["emulated"] for row in report["comparisons"])
    assert 'emulated="true"' in (folder / "metrics.prom").read_text()
    assert (folder / "samples.csv").read_text().endswith(",yes,boots,,\n")


def test_junit_fails_what_needs_attention(folder):
    suites = ElementTree.parse(folder / "junit.xml").getroot()
    counts = {suite.get("name"): (int(suite.get("failures")), int(suite.get("errors"))) for suite in suites}
    assert counts == {
        "hosts": (0, 1),
        "policy": (1, 6),
        "changes": (1, 0),
        "cve": (2, 0),
        "costs": (0, 0),
        "budget": (1, 0),
    }
    assert int(suites.get("tests")) == len(list(suites.iter("testcase")))


def test_prometheus_lines_follow_the_text_format(folder):
    label = r'[a-z_]+="(?:[^"\\\n]|\\[\\"n])*"'
    lines = [line for line in (folder / "metrics.prom").read_text().splitlines() if not line.startswith("# ")]
    series = [re.fullmatch(rf"([a-z_]+(?:\{{{label}(?:,{label})*\}})?) -?[\d.e-]+", line)[1] for line in lines]
    assert len(set(series)) == len(series)
    assert 'specfleet_mitigations_vulnerability_hosts{vulnerability="mds",state="vulnerable"} 1' in lines
    assert "specfleet_mitigations_run_timestamp_seconds 1772357400" in lines


def test_the_terminal_shows_each_host_of_a_small_fleet_and_why_others_failed(build):
    report = build(measured_fleet(4, rounds=2).target("lost", status="failed", reason="It did not come back."))
    text = terminal.summary(report)
    change = only(report["comparisons"], name="web3", workload="syscall")["change_percent"]
    assert re.search(rf"web3 +\+{change:.1f}%", text)
    assert "failed (lost): It did not come back." in text


def test_the_terminal_fits_one_screen_for_any_fleet(build, report):
    run = Run()
    for number in range(30):
        run.measure(f"{'long' * 40}{number}", facts=make_facts(f"Model {number}"), rounds=1)
        run.target(f"lost{number}", status="failed", reason=f"Reason {number}. " * 90, restored=False)
    for one in (build(run), report):
        lines = terminal.summary(one).split("\n")
        assert len(lines) <= terminal.HEIGHT and max(map(len, lines)) <= terminal.WIDTH
        assert "Hosts without a result" in "".join(lines)


def test_many_cohorts_open_with_a_line_each(tmp_path):
    run = Run()
    for number in range(5):
        run.measure(f"host{number}", facts=make_facts(f"Model{number}"), rounds=2)
    publish([run.save(tmp_path)], tmp_path)
    for name, first_section in (("report.md", "\n## "), ("report.html", '<section id="results"')):
        opening = (tmp_path / name).read_text().partition(first_section)[0]
        assert re.findall(r"Model(\d) stepping", opening) == list("01234")


def test_a_run_in_which_every_host_failed_still_has_a_report_and_no_stale_advice(tmp_path, validator):
    (tmp_path / "recommended-policy.yml").touch()
    report = publish([Run().target("lost", status="unreachable", reason="No route.").save(tmp_path)], tmp_path)
    validator.validate(report)
    assert "No route." in (tmp_path / "report.md").read_text() and "No route." in (tmp_path / "report.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted((*FILES[:-1], "records"))


def test_the_baseline_is_a_folder_or_its_json(folder, tmp_path):
    by_folder, by_json = (publish([folder], tmp_path, one)["baseline"] for one in (folder, folder / "report.json"))
    assert by_folder == by_json and {row["change_percent"] for row in by_json["speed"]} == {0}
    assert "Before and after, not balanced" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "does not exist"), ('{"format": 2}', "format 2"), ('{"format": 1}', "not a whole"), ("{", "not a whole")],
)
def test_a_bad_baseline_is_refused_before_anything_is_written(tmp_path, content, message):
    if content:
        (tmp_path / "old.json").write_text(content)
    with pytest.raises(MitigationError, match=message):
        publish([Run().target("a").save(tmp_path / "run")], tmp_path / "out", tmp_path / "old.json")
    assert not (tmp_path / "out").exists()
    with pytest.raises(MitigationError, match=message):
        check_baseline(tmp_path / "old.json")


@pytest.mark.parametrize("path", ["empty", "unused", "unused/records", "notes.txt"])
def test_a_baseline_that_holds_no_report_is_refused_at_planning(folder, tmp_path, path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "unused/records").mkdir(parents=True)
    (tmp_path / "notes.txt").write_text("Not a report.")
    with pytest.raises(MitigationError, match="holds no report"):
        check_baseline(tmp_path / path)
    check_baseline(folder)


def test_a_latency_that_fell_is_said_to_be_lower_in_every_format(tmp_path):
    run = measured_fleet(1, workloads={"api": ("application", 1)}, gains={"unmitigated": -0.2877})
    for measurement in run.find("measurement"):
        measurement["metrics"][0].update(name="p99", better="lower")
    report = publish([run.save(tmp_path)], tmp_path, tmp_path)
    row = only(report["comparisons"])
    fall = 100 * (1 - row["profile_value"] / row["reference_value"])
    assert fall == pytest.approx(25, abs=1.5)
    texts = [(tmp_path / name).read_text() for name in ("report.md", "report.html", "junit.xml")]
    for text in (*texts, terminal.summary(report)):
        assert f"{fall:.1f}% lower" in text and not re.search(r"p99\W*\+", text)


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ([25, 100], "20.0% to 50.0% lower"),
        ([-50, -20], "25.0% to 100.0% higher"),
        ([-20, 25], "20.0% lower to 25.0% higher"),
    ],
)
def test_a_latency_has_its_interval_in_its_own_terms(ends, words):
    assert wording.interval({"better": "lower", "interval_percent": ends}) == words


def test_the_page_shows_a_hosts_figure_as_the_other_formats_round_it(build):
    report = build(measured_fleet(1))
    for row in report["comparisons"]:
        row["change_percent"] = 12.3499
    figures = host_figures(report, cohort_views(report))
    assert {figures["texts"][figures["worded"][place][5]] for place in figures["results"][0]} == {"+12.3%"}


def test_what_a_killed_build_left_is_removed_and_nothing_else(tmp_path):
    abandoned, users, being_written = (tmp_path / f".samples.csv.{end}" for end in ("1", "swp", "2"))
    for path in (abandoned, users, being_written):
        path.touch()
    for path in (abandoned, users):
        os.utime(path, (0, 0))
    publish([Run().target("a").save(tmp_path)], tmp_path)
    assert set(tmp_path.glob(".*")) == {users, being_written}


def test_a_value_that_no_release_writes_is_named(tmp_path):
    run = Run().target("a")
    run.find("facts")[0]["facts"]["vulnerabilities"]["mds"]["state"] = "bogus"
    with pytest.raises(MitigationError, match=r"'bogus'.*If they were edited"):
        publish([run.save(tmp_path)], tmp_path)


def test_an_unwritable_folder_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MitigationError, match="Cannot write the report"):
        publish([Run().target("a").save(tmp_path / "run")], tmp_path / "file" / "out")


@pytest.mark.parametrize(
    ("numbers", "unit", "said"),
    [
        ([5000, 5440], "req/s", "5,000 to 5,440 req/s"),
        ([4.0, 3.0], "ms", "4.0 to 3.0 ms"),
        ([0.01234, 0.0101], "s", "0.0123 to 0.0101 s"),
        ([99.5, 1250], "", "99.5 to 1,250.0"),
        ([4_100_000, 2_290_000], "loops/s", "4.10 to 2.29 million loops/s"),
    ],
)
def test_absolute_figures_share_their_decimals(numbers, unit, said):
    assert wording.amounts(numbers, unit) == said


@pytest.mark.parametrize("host", ["a", "a-host-whose-name-leaves-the-table-little-room"])
def test_every_format_has_the_absolute_figures_whole(tmp_path, host):
    rows = [
        f"{host},{profile},{boot},shop,{metric},{value * (1 + boot % 2 / 1e5)},{better},{unit}"
        for boot, profile in enumerate(["current", "off", "off", "current"], 1)
        for metric, value, better, unit in [
            ("rate", {"current": 5000, "off": 5440}[profile], "higher", "req/s"),
            ("p99", {"current": 4, "off": 3}[profile], "lower", "ms"),
        ]
    ]
    (tmp_path / "in.csv").write_text("\n".join(["host,profile,boot,workload,metric,value,better,unit", *rows]))

    printed = terminal.summary(publish([tmp_path / "in.csv"], tmp_path))

    assert "5,000 to 5,440 req/s" in printed.partition("(+ is faster):")[2]
    for text in (" ".join(printed.split()), *((tmp_path / f"report.{kind}").read_text() for kind in ("md", "html"))):
        assert "5,000 to 5,440 req/s, p99 4.0 to 3.0 ms" in text
    assert "4.0 to 3.0 ms" in (tmp_path / "junit.xml").read_text()
    assert re.search(r'workload_value\{.*unit="req/s".*profile="off"\} 5440', (tmp_path / "metrics.prom").read_text())
