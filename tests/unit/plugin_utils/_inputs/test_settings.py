# SPDX-License-Identifier: GPL-3.0-or-later
import contextlib
import datetime
import json
import re
from numbers import Real
from types import UnionType
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import values, variables
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.settings import Playbook, Settings

from tests.support import variables_page


def settings(text="{}", playbook="ab"):
    """From YAML as Ansible would load it."""
    return settings_from(values.plain(yaml.safe_load(text)), playbook, ["web1", "loadgen"])


def test_the_defaults_compare_the_current_line_with_no_mitigations_and_do_not_reboot():
    found = settings()
    assert found["profiles"] == {"current": {"parameters": []}, "unmitigated": {"parameters": ["mitigations=off"]}}
    assert (found["reference"], found["reboot_ok"], found["serial"]) == ("current", False, "1")
    assert len(found["workloads"]) == 5


def test_survey_text_means_the_same_as_yaml():
    typed = """
        reboot_ok: "False"
        boots_per_profile: "4"
        run_seconds: "2.5"
        workloads: "redis, fio"
        profiles: '{"off": "mitigations=off", "current": ""}'
        policy: " "
    """
    native = """
        reboot_ok: no
        boots_per_profile: 4
        run_seconds: 2.5
        workloads: [redis, {name: fio}]
        profiles: {off: [mitigations=off], current: }
    """
    assert settings(typed) == settings(native)
    assert settings(native)["reference"] == "current"


@pytest.mark.parametrize(
    "written",
    ["off", "mitigations=off", "{mitigations: off}", "[{mitigations: off}]", "{parameters: {mitigations: off}}"],
)
def test_an_unquoted_off_is_the_word(written):
    found = settings(f"{{profiles: {{on: '', off: {written}}}, reference: off}}")
    assert found["profiles"]["off"] == {"parameters": ["mitigations=off"]}
    assert (list(found["profiles"]), found["reference"]) == (["on", "off"], "off")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("reboot_ok: maybe", "mitigation_reboot_ok must be true or false"),
        ("serial: -1", "positive number"),
        ("serial: 0%", "positive number"),
        ("serial: true", "positive number"),
        ("runs_per_boot: 2", "from 3 to 100"),
        ("run_seconds: '1,5'", "must be a number"),
        ("profiles: {only: ''}", "has 1 profile, but a comparison needs at least two"),
        ("profiles: mitigations=off", "must map names"),
        ("profiles: '{a: x, a: y}'", "given twice"),
        ("profiles: {a: '', b: pti}", "stop the kernel from booting"),
        ("profiles: {a: '', b: '$(reboot)'}", "would interpret"),
        ("profiles: {a: '', b: retbleeed=stuff}", "Did you mean 'retbleed=stuff'?"),
        ("profiles: {a: '', b: panic=0}", "sets panic= itself"),
        ("profiles: {a: '', b: {parameter: nosmt}}", "Did you mean 'parameters'?"),
        ("profiles: {a: '', b: {workload_options: {redis: {}}}}", "not one of this run's workloads"),
        ("reference: curent", "Did you mean 'current'?"),
        ("workloads: reddis", "Did you mean 'redis'?"),
        ("workloads: [redis, redis]", "Give each its own label"),
        ("workloads: []", "from 1 to"),
        ("workloads: [{name: redis, run_on: nowhere}]", "not a host of the inventory"),
        ("{study: kpti, profiles: {a: '', b: nosmt}}", "brings its own profiles"),
        ("waive: [virtual_machine]", "Did you mean 'virtual_machines'?"),
        ("sysroot: /mnt", "Only the audit"),
        ("deliver_host: web1", "give both"),
        ("drain_tasks: /no/such/file.yml", "does not exist"),
        ("deadline: 5:30", "unquoted 5:30"),
        ("deadline: '25:00'", "not a real time"),
    ],
)
def test_bad_input_names_its_cause(given, message):
    with pytest.raises(MitigationError, match=re.escape(message)):
        settings(given)


def test_enforcement_needs_a_policy_and_rollback_does_not():
    assert settings(playbook="rollback")["policy"] is None
    with pytest.raises(MitigationError, match="no policy to enforce"):
        settings(playbook="enforce")


@pytest.mark.parametrize(
    ("typed", "hours_ahead"),
    [("4h", 4), ("1h30m", 1.5), ("90 min", 1.5), ("23:00", 1), ("05:30", 7.5), ("2027-01-11 06:00", 8)],
)
def test_deadlines(typed, hours_ahead):
    now = datetime.datetime(2027, 1, 10, 22).timestamp()
    assert values.deadline(typed, now) == now + hours_ahead * 3600


def test_a_deadline_may_name_its_zone():
    assert values.deadline("1970-01-01T02:00:00+01:00") == values.deadline("1970-01-01 01:00 UTC") == 3600


@pytest.mark.parametrize("name", ["mitigation_host", "mitigation_reboot_okay", "mitigations_policy"])
def test_a_misspelt_variable_is_refused(name):
    with pytest.raises(MitigationError, match="Did you mean mitigation_"):
        variables.refuse_misspellings([name])


def test_other_variables_with_our_prefix_pass():
    variables.refuse_misspellings(["mitigation_verify_parameters", "mitigation_records_a_1", "mitigations"])
    with pytest.raises(MitigationError):
        variables.refuse_misspellings(["mitigation_verify_parameters", "mitigation_profile"])


def test_the_role_documents_each_variable_with_its_default():
    assert variables_page.SPECS.read_text() == variables_page.specs(), "Run 'make docs'."
    options = yaml.safe_load(variables_page.specs())["argument_specs"]["main"]["options"]
    assert {name: (option["description"], option.get("default")) for name, option in options.items()} == {
        f"mitigation_{name}": (one.description, one.default) for name, one in variables.VARIABLES.items()
    }


@pytest.mark.parametrize("playbook", ["audit", "ab"])
def test_settings_declares_each_variable_of_the_table_with_the_type_of_its_default(playbook):
    declared, found = get_type_hints(Settings), settings(playbook=playbook)
    assert set(declared) == set(found) == {*variables.VARIABLES, "workload_digests", "method"}
    for name, hint in declared.items():
        if get_origin(hint) is Literal:
            assert found[name] in get_args(hint)
            # The method is worked out, and has no row.
            assert name == "method" or list(get_args(hint)) == variables.VARIABLES[name].limits
            continue
        kinds = [get_origin(kind) or kind for kind in (get_args(hint) if get_origin(hint) is UnionType else [hint])]
        classes = tuple(Real if kind is float else dict if is_typeddict(kind) else kind for kind in kinds)
        assert isinstance(found[name], classes), name


@pytest.mark.parametrize("name", variables.VARIABLES)
def test_each_row_of_the_table_names_real_playbooks_and_a_converter_that_takes_its_default(name):
    variable = variables.VARIABLES[name]
    assert variable.playbooks and set(variable.playbooks) <= set(get_args(Playbook))
    with contextlib.suppress(MitigationError):
        variable.convert("a")
    assert variable.default is None or variable.convert(variable.default) == variable.default


@pytest.mark.parametrize(("typed", "meant"), [("y", True), (" Yes", True), (1, True), ("n", False), ("OFF", False)])
def test_a_boolean_means_the_same_in_a_variable_a_workload_a_study_and_a_policy(typed, meant):
    exception = {"hosts": "a", "allow": "mds", "reason": "b", "approved_by": "c", "expires": "2027-06-30"}
    given = {
        "reboot_ok": typed,
        "workloads": [{"name": "fio", "direct": typed}],
        "study": json.dumps({"profiles": {"a": "", "b": "nosmt"}, "workloads": "pipe", "counters": typed}),
        "policy": {"rules": [{}], "exceptions": [exception | {"trials_only": typed}]},
    }
    found = settings_from(given, "ab", [])
    assert found["reboot_ok"] is found["workloads"][0]["options"]["direct"] is meant
    assert found["study"]["counters"] is found["policy"]["exceptions"][0]["trials_only"] is meant


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("policy", "rules: [{forbid: nopti}]"),
        ("catalogue", "vulnerabilities: {leak: {title: Leak}}"),
        ("study", "{name: a, profiles: {a: '', b: nosmt}, workloads: pipe}"),
    ],
)
@pytest.mark.parametrize("file", ["mine.yml", "smt", "kernel-defaults", "note: mine"])
def test_a_file_that_exists_comes_before_a_ready_name_and_before_text(tmp_path, monkeypatch, name, text, file):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).write_text(text)
    assert settings_from({name: file}, "ab", [])[name] == settings_from({name: text}, "ab", [])[name]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_hook_must_be_in_the_encoding_that_ansible_reads(tmp_path, encoding):
    (tmp_path / "hook.yml").write_text("- name: Café\n  ping:", encoding)
    with pytest.raises(MitigationError, match=r"mitigation_health_tasks: .*Save it as UTF-8"):
        settings(f"health_tasks: {tmp_path}/hook.yml")
