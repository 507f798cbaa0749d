# SPDX-License-Identifier: GPL-3.0-or-later
"""The declared types against the schema, the manual and the tests' own records, which mypy does not read."""

import ast
import json
import re
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model import facts, records, report, settings
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse import confounders, protection
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read import disclosure
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.csv_import import import_csv

from tests.support.fleets import run_with_everything

ROOT = Path(__file__).parents[4]
SCHEMA = json.loads((ROOT / "schemas" / "report.schema.json").read_text())
KINDS = {records.kind_of(record_type): record_type for record_type in get_args(records.Record)}
ENVELOPE = {"format", "kind", "id", "run", "time", "host", "attempt"}
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def alternatives(declared):
    return get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)


def resolved(schema):
    """Without `$ref` or `anyOf` at its top."""
    if "anyOf" in schema:
        main, null = schema["anyOf"]
        assert null == {"type": "null"}
        return {**resolved(main), "nullable": True}
    if "$ref" not in schema:
        return schema
    base = SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
    properties = {**base.get("properties", {}), **schema.get("properties", {})}
    required = base.get("required", []) + schema.get("required", [])
    return {**base, **schema, "properties": properties, "required": required}


def assert_same(declared, schema, where):
    schema = resolved(schema)
    types = schema.get("type", [])
    types = {types} if isinstance(types, str) else set(types)
    assert (NoneType in alternatives(declared)) == ("null" in types or "nullable" in schema), where
    (declared,) = (one for one in alternatives(declared) if one is not NoneType)
    types.discard("null")
    if get_origin(declared) is Literal:
        assert set(get_args(declared)) == set(schema["enum"]), where
    elif "const" in schema:
        assert type(schema["const"]) is declared, where
    elif is_typeddict(declared):
        fields = get_type_hints(declared)
        assert types == {"object"} and fields.keys() == schema["properties"].keys(), where
        # The schema does not require a key that the reports of an earlier release lack.
        assert declared.__required_keys__ >= set(schema["required"]), where
        for key, field in fields.items():
            assert_same(field, schema["properties"][key], f"{where}.{key}")
    elif get_origin(declared) is list:
        assert types == {"array"}, where
        assert_same(get_args(declared)[0], schema["items"], f"{where}[]")
    elif get_origin(declared) is dict:
        assert types == {"object"} and "properties" not in schema, where
        if "additionalProperties" in schema:
            assert_same(get_args(declared)[1], schema["additionalProperties"], f"{where}.*")
    else:
        assert types == {JSON_TYPES[declared]}, where


def test_the_report_is_declared_as_its_schema_describes_it():
    assert_same(report.Report, SCHEMA, "report")


def faults(value, declared, where):
    if declared in (Any, object):
        return []
    if len(alternatives(declared)) > 1:
        return min((faults(value, one, where) for one in alternatives(declared)), key=len)
    if is_typeddict(declared) and isinstance(value, dict):
        fields = get_type_hints(declared)
        wrong = [f"{where}.{key}" for key in (declared.__required_keys__ - value.keys()) | (value.keys() - fields)]
        inner = (faults(value[key], fields[key], f"{where}.{key}") for key in value.keys() & fields)
        return wrong + [fault for own in inner for fault in own]
    if get_origin(declared) in (list, dict) and isinstance(value, get_origin(declared)):
        items = value.values() if isinstance(value, dict) else value
        return [fault for item in items for fault in faults(item, get_args(declared)[-1], where)]
    if get_origin(declared) is Literal:
        return [] if value in get_args(declared) else [where]
    return [] if type(value) is declared or (declared, type(value)) == (float, int) else [where]


def test_synthetic_and_imported_records_are_as_declared():
    written = run_with_everything().crossover(["live"]).records
    written += import_csv([ROOT / "tests/fixtures/format-1/finished/samples.csv"], pytest.fail)
    assert {fault for record in written for fault in faults(record, KINDS[record["kind"]], record["kind"])} == set()
    wrong = {"kind": "outcome", "status": "lost", "reason": 1, "typo": None}
    assert sorted(faults(wrong, records.OutcomeRecord, "")) == [".reason", ".restored", ".status", ".typo"]


def test_the_manual_has_every_kind_of_record_with_its_fields():
    section = (ROOT / "docs/formats.md").read_text().partition("## Records")[2].partition("\n## ")[0]
    rows = dict(re.findall(r"(?m)^\| `(\w+)` \|(.*)", section))
    assert rows.keys() == KINDS.keys()
    assert set(re.findall(r"`(\w+)`", section.partition("|")[0])) >= ENVELOPE
    missing = {
        f"{kind}.{field}"
        for kind, record_type in KINDS.items()
        for field in get_type_hints(record_type).keys() - ENVELOPE
        if f"`{field}`" not in rows[kind]
    }
    assert missing == set()


def test_the_reports_optional_keys_are_declared():
    """mypy passes any key in `.get("key")` and in `"key" in row`."""
    types = [one for module in (facts, records, report, settings) for one in vars(module).values() if is_typeddict(one)]
    used = set()
    for path in (ROOT / "plugins/plugin_utils/_report").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "get":
                used.add(getattr(node.args[0], "value", None))
            elif isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
                used.add(getattr(node.left, "value", None))
    declared = {key for one in types for key in one.__annotations__}
    # A workload's options are its own, and "current" is a profile.
    assert {key for key in used if isinstance(key, str)} - declared == {"command", "environment", "path", "current"}


def test_the_reports_tables_of_keys_are_declared():
    for kind, keys in disclosure._TEXTS.items():
        assert set(keys) <= get_type_hints(KINDS[kind]).keys(), kind
    assert confounders._SETTINGS.keys() <= facts.Condition.__annotations__.keys()
    profile_keys = {key for setting in confounders._SETTINGS.values() for key in setting.profile_keys}
    assert {*profile_keys, *protection.OWN_SETTINGS} <= settings.Profile.__annotations__.keys()
