# SPDX-License-Identifier: GPL-3.0-or-later
"""The shipped alert rules, evaluated by promtool on the metrics of real reports."""

import subprocess

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.support.fleets import Run
from tests.support.kernel_trees import server
from tests.support.playbooks import ROOT

RULES = ROOT / "prometheus" / "alerts.yml"
FIRING = 'count by (alertname, host) (ALERTS{alertstate="firing"})'


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def metrics(folder, troubled):
    run = Run(playbook="audit")
    run.time = run.header["time"] = "1970-01-01T00:00:00Z"  # Where promtool's clock starts.
    run.target("good", server("06-6a-06", 0xD000404))
    if troubled:
        run.target("old", server("06-6a-06", 0xD000390)).target("lost", status="unreachable", restored=False)
        run.find("facts", host="old")[0]["facts"]["microcode"]["status"] = "outdated"
    settings = settings_from({"cve": "reptar", "policy": "rules: [{require: reptar}]"}, "report", ())
    publish([run.save(folder)], folder, None, {"cves": settings["cve"]}, settings["policy"])
    return (folder / "metrics.prom").read_text()


TROUBLE = {
    "MitigationHostUnread": "lost",
    "MitigationHostLeftBehind": "",
    "MitigationPolicyFailing": "old",
    "MitigationCveExposed": "old",
    "MitigationCveUnknown": "",
    "MitigationMicrocodeLacksFixes": "old",
    "MitigationMicrocodeNotLoaded": "old",
}
CASES = [
    (False, "2h", {}),
    (False, "49h", {"MitigationAuditStale": ""}),
    (True, "2h", TROUBLE),
    (None, "2h", {"MitigationAuditMissing": ""}),
]


@pytest.mark.parametrize(("troubled", "age", "expected"), CASES)
def test_exactly_the_right_alerts_fire(tmp_path, troubled, age, expected):
    text = "" if troubled is None else metrics(tmp_path, troubled)
    promtool("check", "metrics", text=text)
    samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    firing = [
        {"labels": f'{{alertname="{name}", host="{host}"}}'.replace(', host=""', ""), "value": 1}
        for name, host in expected.items()
    ]
    test = {
        "interval": "5m",
        "input_series": [{"series": series, "values": f"{value}+0x600"} for series, __, value in samples],
        "promql_expr_test": [{"expr": FIRING, "eval_time": age, "exp_samples": firing}],
    }
    document = {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(document))
    promtool("test", "rules", tmp_path / "test.yml")


def test_every_rule_is_valid_and_has_a_case():
    promtool("check", "rules", RULES)
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == {name for *__, expected in CASES for name in expected}
