# SPDX-License-Identifier: GPL-3.0-or-later
import datetime
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy import selector
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read import load
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy

from tests.support.policy_support import CATALOGUE, facts, policy

ROOT = Path(__file__).resolve().parents[4]
SCHEMA = json.loads((ROOT / "schemas/policy.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
EXAMPLES = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.S)
READY = [path.read_text() for path in sorted((ROOT / "policies").glob("*.yml"))]


def rule(text):
    return load_policy(f"rules:\n- {text}\n", CATALOGUE)["rules"][0]


@pytest.mark.parametrize("text", EXAMPLES + READY, ids=range(len(EXAMPLES + READY)))
def test_schema_and_loader_accept_the_examples_however_they_arrive(text):
    converted = yaml.safe_load(text)
    VALIDATOR.validate(json.loads(json.dumps(converted, default=str)))
    loaded = load_policy(text, CATALOGUE)
    assert loaded["rules"]
    assert load_policy(converted, CATALOGUE) == loaded
    assert load_policy(json.dumps(loaded), CATALOGUE) == loaded


def test_schema_and_loader_know_the_same_keys():
    VALIDATOR.check_schema(SCHEMA)
    assert set(SCHEMA["properties"]) == set(load.POLICY_KEYS)
    assert set(SCHEMA["$defs"]["rule"]["properties"]) == set(load.RULE_KEYS)
    assert set(SCHEMA["$defs"]["exception"]["properties"]) == set(load.EXCEPTION_KEYS)


@pytest.mark.parametrize(
    "document",
    [
        {},
        {"rules": [{"forbids": "nopti"}]},
        {"rules": [{"smt": "on"}]},
        {"rules": [{"require": {"mds": "vulnerable"}}]},
        {"rules": [{"microcode": {"6-85-4": "0x1"}}]},
        {"rules": [], "exceptions": [{"hosts": "a", "allow": "mds"}]},
    ],
)
def test_schema_and_loader_both_refuse(document):
    assert not VALIDATOR.is_valid(document)
    with pytest.raises(MitigationError):
        load_policy(document, CATALOGUE)


@pytest.mark.parametrize("name", ["kernel-defaults", "shared_hypervisor", "trusted-compute.yml"])
def test_ready_policies_load_by_name(name):
    assert "mitigations=off" in load_policy(name, CATALOGUE)["rules"][0]["forbid"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    (tmp_path / "p.yml").write_bytes(EXAMPLES[0].replace("\n", "\r\n").encode(encoding))
    assert load_policy(str(tmp_path / "p.yml"), CATALOGUE) == load_policy(EXAMPLES[0], CATALOGUE)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("smt: off", "smt: 'off'"),
        ("forbid: nopti, mds=off", "forbid: [nopti, mds=off]"),
        ("forbid: nopti,mds=off,tsa=off", "forbid: [nopti, mds=off, tsa=off]"),
        ("parameters: {mitigations: off}", "parameters: [mitigations=off]"),
        ("parameters: mitigations=auto,nosmt", "parameters: ['mitigations=auto,nosmt']"),
        ("parameters: mds=full nosmt", "parameters: [nosmt, mds=full]"),
        ("groups: web, db", "groups: [web, db]"),
        ("hosts: all", "groups: all"),
        ("require: Downfall, cve-2017-5754", "require: {gather_data_sampling: mitigated, meltdown: mitigated}"),
        ("require: [{Spectre V2: Not affected}]", "require: {spectre_v2: not_affected}"),
        ("require: {mds: [mitigated, partial]}", "require: {mds: partial}"),
        ("microcode: 0x02007006", "microcode: '0x2007006'"),
    ],
)
def test_ordinary_spellings_as_text_and_through_ansible(typed, plain):
    assert rule(typed) == rule(plain)
    assert load_policy({"rules": [yaml.safe_load(typed)]}, CATALOGUE)["rules"][0] == rule(plain)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("{name: x, forbids: nopti}", r"rule 1 \('x'\): Unknown key 'forbids'. Did you mean 'forbid'"),
        ("when: smt.active", "Did you mean 'where'"),
        ("require: {meltdwn: mitigated}", "require: .*Did you mean 'meltdown'"),
        ("require: {mds: mitigatd}", "require: mds: .*Did you mean 'mitigated'"),
        ("require: {mds: off}", "add an exception"),
        ("require: {mds: }", "nothing is not a state"),
        ("require: {smt: off}", "beside 'require'"),
        ("require: {gds: partial, downfall: mitigated}", "already requires"),
        ("require: {all: {mechanism: PTI}}", "one vulnerability"),
        ("parameters: mitigations", "stop the kernel from booting"),
        ("parameters: init=/bin/sh", "could strand"),
        ("parameters: 'a=$(reboot)'", "would interpret"),
        ("parameters: [mitigations=auto,nosmt]", "splits at the comma"),
        ("forbid: [spectre_v2=retpoline,lfence]", "splits at the comma"),
        ("forbid: mitigatons=off", "Did you mean 'mitigations=off'"),
        ("forbid: mds=of", "Did you mean 'off'"),
        ("forbid: downfall", "names a flaw"),
        ("forbid: root", "may not boot"),
        ("{parameters: nopti, forbid: pti=off}", "needs nopti and forbids pti=off"),
        ("hosts: web*", "is a pattern"),
        ("where:", "where must be a JMESPath .* not nothing"),
        ("groups: []", "groups: It is empty"),
        ("microcode: 2007006", "decimal or hexadecimal"),
        ("where: cpu.vendr == 'x'", "where: There is no fact 'vendr'. Did you mean 'vendor'"),
        ("where: vendor == 'x'", "Did you mean 'cpu.vendor'"),
        ("where: ansible_facts.mitigations.smt.active", "Leave that out"),
        ('where: cpu.vendor == "GenuineIntel"', "Write text as 'text'"),
        ("where: cpu.vendor == 'Intel'", "Did you mean 'GenuineIntel'"),
        ("where: cpu.vendor = 'x'", "not valid JMESPath, at character"),
        ("where: cpu.model == '85'", "a number"),
        ("where: virtual.guest == true", "backticks"),
        ("where: kernel.release > '6.1'", "letter by letter"),
        ("where: contians(cpu.flags, 'x')", "Did you mean 'contains'"),
        ("where: contains(cpu.flags)", "takes 2"),
        ("where: contains(cpu.flgs, 'x')", "Did you mean 'flags'"),
        ("where: vulnerabilities.mds.state == 'Vulnerable'", "Did you mean 'vulnerable'"),
        ("where: values(vulnerabilities)[?stat == 'x']", "Did you mean 'state'"),
        ("where: vulnerabilities.*.stat", "Did you mean 'state'"),
        ("where: cpu.vendor == 'AuthenticAMD' || 'GenuineIntel'", "always true"),
        ("where: " + "(" * 900 + "smt" + ")" * 900, "too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_rule_names_its_place_and_likely_meaning(typed, message):
    with pytest.raises(MitigationError, match=message):
        rule(typed)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("kernel-default", "Did you mean 'kernel-defaults'"),
        ("/no/such/policy.yml", "Cannot read the policy"),
        ("- name: x", "Put 'rules:' above"),
        ("forbid: nopti", "a single rule"),
        ("rules: [{name: x}, {name: x}]", "rule 2 .* earlier rule"),
        ({"rules": [{}] * 2001}, "limit of 2000"),
        ("{rules: [], exceptions: {allow: mds, reason: a, approved_by: b, expires: 2027-01-01}}", "no hosts or groups"),
        ({"rules": [{"hosts": ["a"] * 100_000}]}, "limit of 100,000 keys and values"),
        ({"rules": [{"description": "a" * 600_000}] * 2}, "1 MiB of text"),
        ({"rules": [{"require": "mds " * 101}]}, "require: .* limit of 100 words"),
        ({"rules": [{"forbid": [f"a={n}.{m}" for m in range(100)]} for n in range(26)]}, "limit of 2,500 words"),
        ({"rules": [{"where": f"cpu.vendor == '{n:01000}'"} for n in range(100)]}, "100,000 characters"),
        (None, "It is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_policy(value, message):
    with pytest.raises(MitigationError, match=message):
        load_policy(value, CATALOGUE)


def test_a_clause_that_many_rules_share_counts_once():
    rules = [{"hosts": f"web{number}", "forbid": "nopti mds=off retbleed=off"} for number in range(2000)]
    assert len(load_policy({"rules": rules}, CATALOGUE)["rules"]) == 2000


@pytest.mark.parametrize("key", ["parameters", "forbid"])
def test_a_password_is_refused_without_being_shown(key):
    with pytest.raises(MitigationError, match="holds a password") as refusal:
        rule(f"{key}: rd.iscsi.password=hunter2")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "typed",
    [
        *("2027/6/30", "30.06.2027", "6/30/2027", "30 June 2027", "Jun 30th, 2027", "30-Jun-2027", 20270630),
        *("2027-06-30T00:00:00Z", datetime.date(2027, 6, 30), datetime.datetime(2027, 6, 30, 12)),
    ],
)
def test_date_spellings(typed):
    assert policy(exceptions=[{"allow": "mds", "expires": typed}])["exceptions"][0]["expires"] == "2027-06-30"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"expires": "01/02/2027"}, "exception 1: expires: .* 2027-01-02 or 2027-02-01"),
        ({"expires": "30/06/27"}, "not a date"),
        ({"expires": "2027-02-30"}, "not a date"),
        ({"expires": "never"}, "not a date"),
        ({"reason": " "}, "lacks reason"),
        ({"approver": "x"}, "Did you mean 'approved_by'"),
        ({"hosts": [], "groups": []}, "It is empty"),
        ({"allow": "retbled"}, "Did you mean 'retbleed'"),
        ({"allow": "a"}, "under 'rules'"),
        ({"allow": []}, "allows nothing"),
        ({"rules": "z"}, "No rule is called 'z'"),
        ({"trials_only": "maybe"}, "true or false"),
    ],
)
def test_a_bad_exception(entry, message):
    with pytest.raises(MitigationError, match=message):
        policy({}, exceptions=[{"allow": "mds"} | entry])


@pytest.mark.parametrize("machine", ["skylake", "cascade lake", "graviton", "power9", "z15"])
def test_selectors_know_every_fact_and_its_type(machine):
    def compare(value, shape, path):
        if isinstance(value, dict) and shape:
            assert set(value) <= set(shape), path
            for key in value:
                compare(value[key], shape[key], f"{path}.{key}")
        elif value is not None and shape:
            assert value in shape if isinstance(shape, tuple) else type(value) in (shape, type(shape)), path

    compare(facts(machine=machine), selector.facts_shape(CATALOGUE.vulnerabilities), "")
