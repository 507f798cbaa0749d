# SPDX-License-Identifier: GPL-3.0-or-later
import json

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError, Refusal
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.enforce import digest as digests
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.enforce.change import unmet, wanted_change
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import evaluate
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from tests.support.kernel_trees import FIXTURES, RECORDED
from tests.support.policy_support import ALL_OFF, BASE, NO_SMT, boot, facts, judged, on_web1, policy


def booted(line):
    """A model of a Skylake server, for the few parameters that these tests use."""
    tokens = line.split()
    status = dict(NO_SMT) if "nosmt" in line else {}
    if "retbleed=stuff" in tokens:
        status |= {"retbleed": "Mitigation: Stuffing", "spectre_v2": "Mitigation: Retpolines"}
    if "retbleed=off" in line:
        status["retbleed"] = "Vulnerable"
    if "nopti" in tokens or "pti=off" in tokens:
        status["meltdown"] = "Vulnerable"
    if "mitigations=off" in tokens:
        status |= ALL_OFF
    return facts(line, **status)


def change(loaded, line="", managed=None, running=None, **others):
    host_facts = booted(line if running is None else running)
    result = wanted_change(on_web1(loaded), host_facts, boot(line, **others), managed or {})
    return json.loads(json.dumps(result))


def own(result):
    return result["after"].removeprefix(BASE).strip()


@pytest.mark.parametrize(
    ("rule", "line", "after", "reboot"),
    [
        ({"forbid": "mitigations=off"}, "mitigations=off a=1", "a=1", True),
        ({"forbid": "pti=off"}, "-- nopti x", "-- x", True),
        ({"forbid": "pti=off"}, "mitigations=off", "", True),
        ({"forbid": "pti=off"}, "mitigations=auto,nosmt,no_user_kernel", "mitigations=auto,nosmt", True),
        ({"forbid": "nosmt"}, "l1tf=full", "", True),
        ({"forbid": "nosmt"}, "retbleed=stuff,nosmt", "retbleed=stuff", True),
        ({"forbid": "nosmt retbleed=off"}, "retbleed=off,nosmt", "", True),
        ({"require": "meltdown"}, "nopti retbleed=off", "retbleed=off", True),
        ({"require": "mds"}, "mitigations=off", "nosmt", True),
        ({"require": {"mds": "partial"}}, "mitigations=off", "", True),
        ({"require": {"retbleed": {"mechanism": "stuff"}}}, "mitigations=off", "retbleed=stuff", True),
        ({"parameters": "retbleed=stuff"}, "retbleed=off -- x", "retbleed=stuff -- x", True),
        ({"parameters": "retbleed=stuff", "forbid": "mitigations=off"}, "mitigations=off", "retbleed=stuff", True),
        ({"parameters": "tsa=on"}, "", "tsa=on", False),
        ({"parameters": "mitigations=auto", "smt": "off"}, "mitigations=auto,nosmt", "mitigations=auto nosmt", True),
        ({"parameters": "pti=off"}, "nopti", "nopti", False),
        ({"parameters": "nosmt"}, "nosmt=force", "nosmt=force", False),
        ({"parameters": "spectre_v2=eibrs", "require": "vmscape", "microcode": 9}, "", "", False),
    ],
)
def test_only_what_is_needed(rule, line, after, reboot):
    result = change(policy(rule), line)
    assert (own(result), result["write"], result["reboot"]) == (after, after != line, reboot)
    assert bool(result["reasons"]) is result["write"]


def test_drift_writes_and_a_pending_reboot_only_reboots():
    loaded = policy({"forbid": "mitigations=off"})
    results = (
        change(loaded, "mitigations=off", running=""),
        change(loaded, template="mitigations=off"),
        change(loaded, running="mitigations=off"),
    )
    assert [(result["write"], result["reboot"]) for result in results] == [(True, False), (True, False), (False, True)]


def test_excepted_findings_are_left_alone():
    loaded = policy({"forbid": "nopti retbleed=off"}, exceptions=[{"allow": "retbleed"}])
    assert change(loaded, "nopti retbleed=off")["remove"] == ["nopti"]


@pytest.mark.parametrize("allow", ["retbleed", "retbleed=off"])
def test_an_exception_lets_a_rule_set_what_another_forbids(allow):
    rules = {"forbid": "retbleed=off", "require": "retbleed"}, {"parameters": "retbleed=off"}
    assert change(policy(*rules, exceptions=[{"allow": allow}]))["add"] == ["retbleed=off"]


@pytest.mark.parametrize(
    ("rule", "line", "finally_"),
    [
        ({"parameters": "nosmt"}, "", "nosmt"),
        ({"smt": "off"}, "", "nosmt"),
        ({"require": "mds"}, "", "nosmt"),
        ({"parameters": "mitigations=auto,nosmt"}, "mitigations=off", "mitigations=auto,nosmt"),
        ({"parameters": "retbleed=stuff"}, "retbleed=off", "retbleed=stuff"),
        ({"parameters": "init_on_free=1"}, "", "init_on_free=1"),
        ({"parameters": "retbleed=off"}, "", ""),
        ({"parameters": "retbleed=off"}, "retbleed=off", "retbleed=off"),
        ({"parameters": "retbleed=off,nosmt"}, "", "nosmt"),
        ({"parameters": "mitigations=off"}, "mitigations=auto,nosmt", "mitigations=auto,nosmt"),
        ({"parameters": "mitigations=auto"}, "mitigations=auto,nosmt", "mitigations=auto,nosmt"),
        ({"parameters": "mitigations=off"}, "mitigations=auto,no_cross_thread", ""),
    ],
)
def test_another_policy_takes_away_only_what_lowers_protection(rule, line, finally_):
    first = change(policy(rule), line)
    second = change(policy({}), own(first), first["managed"])
    assert (own(second), second["write"]) == (finally_, finally_ != own(first))
    assert losses(second) == []


def test_a_rule_can_take_away_what_an_earlier_policy_added():
    stored = {"nosmt": {"for": ["smt smt"], "displaced": []}}
    recommended = change(policy({"parameters": "retbleed=stuff"}, {}), "nosmt", stored)
    assert (own(recommended), recommended["managed"]["nosmt"]) == ("nosmt retbleed=stuff", stored["nosmt"])
    last = change(policy({"forbid": "nosmt"}), own(recommended), recommended["managed"])
    assert (own(last), list(last["managed"])) == ("retbleed=stuff", ["retbleed=stuff"])


def test_what_the_first_release_remembered_still_opens():
    (records, *__) = sorted((FIXTURES.parent / "format-1/enforcement/records").glob("a_*.jsonl"))
    (intent,) = (record for record in map(json.loads, records.read_text().splitlines()) if "managed" in record)
    (token,) = stored = intent["memory"]["managed"]
    assert change(policy({}), token, stored)["managed"] == stored
    assert change(policy({"forbid": token}), token, stored)["managed"] == {}


def test_a_new_value_replaces_the_one_that_enforcement_added():
    first = change(policy({"parameters": "console=ttyS1"}))
    assert own(change(policy({"parameters": "console=ttyS2"}), own(first), first["managed"])) == "console=ttyS2"


def test_smt_stays_off_when_its_token_goes_for_another_reason():
    assert own(change(policy({"require": "retbleed"}), "retbleed=off,nosmt")) == "nosmt"


def losses(result):
    return [reason for reason in result["reasons"] if reason.startswith("Protection is lost")]


@pytest.mark.parametrize(
    ("rule", "line", "running", "words"),
    [
        ({"forbid": "nosmt"}, "nosmt", None, ["SMT comes back on", "'a', which forbids nosmt"]),
        ({"forbid": "nosmt"}, "mds=full,nosmt", None, ["SMT comes back on", "'a', which forbids nosmt"]),
        ({"parameters": "mitigations=auto"}, "mitigations=auto,nosmt", None, ["SMT", "which sets mitigations=auto"]),
        ({"parameters": "nopti"}, "", None, ["nopti weakens the mitigation of Meltdown", "'a', which sets nopti"]),
        ({"forbid": "tsx=off"}, "tsx=off", None, ["TSX Asynchronous Abort", "which forbids tsx=off"]),
        ({"forbid": "nopti"}, "nopti", "nopti nosmt", ["SMT comes back on", "No rule asks for that"]),
    ],
)
def test_the_preview_names_each_protection_that_goes(rule, line, running, words):
    (loss,) = losses(change(policy(rule), line, running=running))
    assert all(word in loss for word in words), loss


@pytest.mark.parametrize("objector", [{"forbid": "mitigations=off"}, {"forbid": "pti=off"}, {"require": "meltdown"}])
@pytest.mark.parametrize("exception", [{"allow": "mitigations=off"}, {"rules": "a"}])
def test_a_parameter_lapses_with_the_exception_that_let_a_rule_set_it(objector, exception):
    rules = objector, {"parameters": "mitigations=off"}
    first = change(policy(*rules, exceptions=[exception]))
    assert first["add"] == ["mitigations=off"]
    assert "the exception approved by SEC-1 until 2027-12-31" in losses(first)[0]

    expired = policy(*rules, exceptions=[exception | {"expires": "2027-01-14"}])
    assert judged(expired, booted("mitigations=off"), boot("mitigations=off"))["status"] == "fixable"
    for managed in (first["managed"], {}):
        second = change(expired, "mitigations=off", managed)
        assert (own(second), second["reboot"], second["managed"]) == ("", True, {})
    assert unmet(on_web1(expired), booted("mitigations=off"), booted("")) == []
    assert judged(expired, booted(""), boot())["status"] == "compliant"
    assert not change(expired)["write"]


def test_a_parameter_lapses_also_where_microcode_is_missing_too():
    rules = {"require": "mds"}, {"parameters": "mds=off"}
    expired = policy(*rules, exceptions=[{"allow": "mds", "expires": "2027-01-14"}])
    running = facts("mds=off", flags="fpu", mds="Vulnerable; SMT vulnerable")
    managed = {"mds=off": {"for": ["parameter mds=off"], "displaced": []}}
    assert wanted_change(on_web1(expired), running, boot("mds=off"), managed)["after"] == BASE


@pytest.mark.parametrize(
    ("rule", "words"),
    [({"parameters": "nopti"}, "contradicts itself"), ({"where": "starts_with(cpu.family, 'k')"}, "selector failed")],
)
def test_a_policy_that_cannot_be_applied_changes_nothing(rule, words):
    with pytest.raises(MitigationError, match=words):
        change(policy({"forbid": "nopti"}, rule, exceptions=[{"allow": "mds", "expires": "2027-01-14"}]))


def test_an_exception_for_switching_off_keeps_no_tuning_from_being_set():
    loaded = policy({"parameters": "retbleed=stuff"}, exceptions=[{"allow": "mitigations=off"}])
    assert judged(loaded, booted(""), boot())["status"] == "excepted"
    assert change(loaded)["add"] == ["retbleed=stuff"]


def test_masked_passwords_pass_through_untouched():
    secrets = 'netroot=iscsi:me:********@192.0.2.1::::iqn.a rd.iscsi.password=******** "x.secret=********"'
    result = change(policy({"forbid": "nopti", "parameters": "retbleed=stuff"}), f"nopti {secrets}")
    assert (own(result), result["remove"]) == (f"{secrets} retbleed=stuff", ["nopti"])


def test_an_unknown_default_line_is_refused():
    with pytest.raises(Refusal, match="Unknown loader"):
        lines = {"lines": {"default": None}, "change_refusals": ["Unknown loader."]}
        wanted_change(on_web1(policy()), facts(), lines, {})


TOKENS = ["mitigations=off", "mitigations=auto,nosmt", "nopti", "nosmt", "retbleed=off", "retbleed=stuff", "audit=1"]
LINES = st.lists(st.sampled_from(TOKENS), max_size=3, unique_by=lambda token: token.partition("=")[0]).map(" ".join)
RULES = st.sampled_from(
    [{key: token} for key in ("parameters", "forbid") for token in TOKENS]
    + [{"require": name} for name in ("all", "mds", "meltdown", "retbleed", {"retbleed": {"mechanism": "stuff"}})]
    + [{"smt": "off"}, {"where": "smt.active", "parameters": "nosmt"}, {"parameters": "tsa=on"}]
)


@settings(max_examples=80)
@example([[], [{"require": "retbleed"}]], "retbleed=stuff", "mitigations=off", "")
@given(st.lists(st.lists(RULES, max_size=3), min_size=2, max_size=2), LINES, LINES, LINES)
def test_a_second_run_changes_and_reboots_nothing(successive_rules, line, running, template):
    managed = {}
    for rules in successive_rules:
        loaded = policy(*rules, {})
        try:
            first = change(loaded, line, managed, running, template=template)
        except MitigationError:
            assume(False)
        line, managed = own(first), first["managed"]
        # A reboot that brings SMT back makes the rule with a selector match, and that is a new demand.
        assume(not ("nosmt" in running and "nosmt" not in line and any("where" in rule for rule in rules)))
        running, template = line if first["reboot"] else running, line if first["write"] else template
        second = change(loaded, line, managed, running, template=template)
        assert (second["write"], second["reboot"], second["managed"]) == (False, False, managed)
        result = evaluate(on_web1(loaded), booted(running), boot(line, template=template))
        assert {finding["status"] for finding in result["findings"]} <= {"not_fixable"}


def test_the_digest_binds_exactly_what_would_be_done():
    def digest(changes):
        return digests.digest(digests.bound(changes))

    loaded = policy({"forbid": "mitigations=off"})
    fix, idle = change(loaded, "mitigations=off"), change(loaded)
    approved = digest({"a": fix, "b": fix})
    assert digest({"c": idle, "b": fix | {"reasons": []}, "a": fix}) == approved
    others = [{"a": fix}, {"a": fix, "c": fix}]
    others += [{"a": fix, "b": fix | other} for other in ({"reboot": False}, {"after": "x"}, {"before": "x"})]
    assert approved not in map(digest, others)


@pytest.mark.parametrize(
    ("rule", "before", "trial", "goes_ahead"),
    [
        ({"require": {"all": "partial"}}, booted("mitigations=off"), booted(""), True),
        ({"forbid": "mitigations=off"}, booted("mitigations=off"), booted("mitigations=off"), False),
        ({"require": "meltdown"}, booted("nopti"), facts(meltdown="Vulnerable"), False),
        ({"parameters": "retbleed=stuff"}, booted(""), booted("retbleed=stuff"), True),
        ({"parameters": "retbleed=stuff"}, booted(""), facts("retbleed=stuff"), False),
        ({"smt": "off", "where": "smt.active"}, booted(""), facts("nosmt"), False),
        ({"smt": "off", "require": "retbleed"}, booted(""), facts("nosmt", retbleed="Vulnerable", **NO_SMT), False),
        ({"parameters": "spectre_v2=eibrs"}, booted(""), booted(""), True),
        ({"require": "gds"}, booted("mitigations=off"), facts(gather_data_sampling="Vulnerable: No microcode"), True),
    ],
)
def test_unmet(rule, before, trial, goes_ahead):
    assert (unmet(on_web1(policy(rule)), before, trial) == []) is goes_ahead


@pytest.mark.parametrize(
    "machine", [name for name in RECORDED if "mitigations=off" in RECORDED[name].get("changes", {})]
)
def test_recorded_boots_are_brought_back_from_mitigations_off(machine):
    loaded = policy({"forbid": "mitigations=off", "require": {"all": "partial"}})
    before = facts("mitigations=off", machine)
    result = wanted_change(on_web1(loaded), before, boot("mitigations=off"), {})
    assert result["remove"] == ["mitigations=off"]
    trial = facts(own(result), machine)
    assert unmet(on_web1(loaded), before, trial) == []
    again = wanted_change(on_web1(loaded), trial, boot(own(result)), result["managed"])
    assert (again["write"], again["reboot"]) == (False, False)
