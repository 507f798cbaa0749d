# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.boot import Boot
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.effects import on_line
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import evaluate, unmatched_rules
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.mechanisms import shows

from tests.kernel_trees import EIBRS, gather, host_files
from tests.policy_support import ALL_OFF, CATALOGUE, NO_SMT, TODAY, boot, facts, policy

OFF = facts("mitigations=off", **ALL_OFF)
GUEST = facts(flags="fpu hypervisor")
FORBID_OFF = {"forbid": "mitigations=off"}


def judged(loaded, host_facts, lines=None):
    return evaluate(loaded, "web1", ["web"], host_facts, lines, CATALOGUE, TODAY)


@pytest.mark.parametrize("demand", [FORBID_OFF, {"require": "meltdown"}])
@pytest.mark.parametrize(
    ("running", "lines", "status"),
    [
        (facts(), boot(), "compliant"),
        (facts(), None, "compliant"),
        (facts(), boot("mitigations=off"), "drift"),
        (facts(), boot(template="mitigations=off"), "drift"),
        (facts(), boot(next_boot="mitigations=off"), "drift"),
        (OFF, boot(), "pending_reboot"),
        (OFF, boot("mitigations=off"), "fixable"),
        (OFF, None, "fixable"),
    ],
)
def test_statuses(demand, running, lines, status):
    result = judged(policy(demand), running, lines)
    assert (result["status"], result["passes"]) == (status, status == "compliant")


@pytest.mark.parametrize(
    ("pattern", "line", "passes"),
    [
        ("pti=off", "nopti", False),
        ("nopti", "pti=off", False),
        ("nopti", "nopti=0", False),
        ("kvm.nx_huge_pages=off", "kvm.nx_huge_pages=no", False),
        ("kpti=0", "kpti=false", False),
        ("nopti", 'pti="off"', False),
        ("pti=off", "pti=on", True),
        ("retbleed=off", "retbleed=off,nosmt", False),
        ("retbleed", "retbleed=stuff", False),
        ("nosmt", "mds=full,nosmt", False),
        ("nosmt", "nosmt=force", False),
        ("mitigations=no_user_kernel", "mitigations=auto,no_user_kernel", False),
        ("kvm-intel.vmentry_l1d_flush=never", "kvm_intel.vmentry_l1d_flush=never", False),
        ("pti=off", "-- nopti", False),
        ("mitigations=off", "-- mitigations=off", True),
        ("mitigations=off", 'note="a mitigations=off"', True),
    ],
)
def test_forbidding_in_any_spelling(pattern, line, passes):
    assert judged(policy({"forbid": pattern}), facts(line))["passes"] is passes


@pytest.mark.parametrize(
    ("demand", "running", "lines", "status"),
    [
        ({"require": {"mds": "partial"}}, facts(), boot(), "compliant"),
        ({"require": {"mds": "mitigated"}}, facts(), boot(), "fixable"),
        ({"require": {"mds": "mitigated"}}, facts("nosmt", **NO_SMT), boot(), "drift"),
        ({"require": {"mds": "partial"}}, facts("nosmt", **NO_SMT), boot(), "compliant"),
        ({"require": {"mds": "not_affected"}}, facts(), boot(), "not_fixable"),
        ({"require": "tsa"}, facts(), boot(), "compliant"),
        ({"require": "vmscape"}, facts(), boot(), "not_fixable"),
        ({"require": "gds"}, facts(gather_data_sampling="Vulnerable: No microcode"), boot(), "not_fixable"),
        ({"require": "gds"}, facts(gather_data_sampling="Unknown: Dependent on hypervisor"), boot(), "not_fixable"),
        ({"require": "gds"}, facts(machine="cascade lake"), boot("mitigations=off"), "compliant"),
        ({"require": "retbleed"}, facts(), boot("spectre_v2=retpoline"), "drift"),
        ({"require": "retbleed"}, facts(), boot("spectre_v2=retpoline retbleed=stuff"), "compliant"),
        ({"require": {"all": "partial"}}, facts(), boot(), "not_fixable"),
        ({"require": {"all": "partial", "vmscape": "any", "its": "any", "rfds": "any"}}, facts(), boot(), "compliant"),
        ({"require": {"spectre_v2": {"mechanism": "ibrs"}}}, facts(), boot(), "compliant"),
        ({"require": {"spectre_v2": {"mechanism": "ibrs"}}}, facts(), boot("spectre_v2=retpoline"), "drift"),
        ({"require": {"retbleed": {"mechanism": "Stuffing"}}}, facts(), boot(), "fixable"),
        ({"require": {"spectre_v2": {"mechanism": "eIBRS"}}}, facts(), boot(), "not_fixable"),
        ({"smt": False}, facts(), boot(), "fixable"),
        ({"smt": False}, facts(), boot("nosmt=force"), "pending_reboot"),
        ({"smt": False}, facts(**NO_SMT), boot(), "drift"),
        ({"smt": False}, facts(smt="notsupported"), boot(), "compliant"),
        ({"smt": False}, facts("mitigations=auto,nosmt", **NO_SMT), boot("mitigations=auto,nosmt"), "compliant"),
        ({"microcode": {"06-55-04": 1}}, facts(), boot(), "compliant"),
        ({"microcode": {"06-55-04": 2}}, facts(), boot(), "not_fixable"),
        ({"microcode": "0x1"}, GUEST, boot(), "not_fixable"),
        ({"parameters": "pti=off"}, facts("nopti", meltdown="Vulnerable", flags="fpu"), boot("nopti"), "compliant"),
        ({"parameters": "nosmt"}, facts("-- nosmt"), boot("-- nosmt"), "fixable"),
        ({"parameters": "retbleed=stuff"}, facts("retbleed=stuff"), boot("retbleed=stuff"), "not_fixable"),
        ({"parameters": "spectre_v2=eibrs"}, facts(), boot(), "not_fixable"),
        (FORBID_OFF, facts() | {"kernel": facts()["kernel"] | {"cmdline": None}}, None, "not_fixable"),
        ({"require": "all"}, facts() | {"vulnerabilities": {}}, None, "not_fixable"),
    ],
)
def test_demands(demand, running, lines, status):
    assert judged(policy(demand), running, lines)["status"] == status


@pytest.mark.parametrize(
    ("status", "mechanism", "shown"),
    [
        (EIBRS, "Enhanced IBRS", True),
        (EIBRS, "IBRS", True),
        (EIBRS, "ibpb: conditional", True),
        (EIBRS, "BHI: SW loop, KVM: SW loop", True),
        ("Mitigation: Full generic retpoline, IBPB: conditional", "Retpolines", True),
        ("Mitigation: Retpolines; IBRS_FW; PBRSB-eIBRS: Not affected", "IBRS", False),
        ("Mitigation: IBRS; BHI: Retpoline", "retpoline", False),
        ("Mitigation: Retpolines; IBPB: disabled", "IBPB", False),
        ("Mitigation: IBPB on VMEXIT only", "IBPB", False),
        ("Mitigation: AVX disabled, no microcode", "microcode", False),
    ],
)
def test_mechanisms(status, mechanism, shown):
    assert shows(status, mechanism) is shown


def test_selection_and_unmatched_rules():
    loaded = policy(
        {"hosts": "web1"},
        {"groups": "db"},
        {"groups": "web", "where": "cpu.model == `85` && contains(cpu.flags, 'pti')"},
        {"hosts": "web1", "where": "virtual.guest"},
        {"groups": "all"},
    )
    matched = judged(loaded, facts())["rules"]
    assert matched == ["a", "c", "e"]
    assert [warning.split("'")[2] for warning in unmatched_rules(loaded, matched)] == ["b", "d"]


def test_a_selector_that_fails_on_a_host_is_an_error():
    with pytest.raises(MitigationError, match="rule 'a', on web1: The selector failed"):
        judged(policy({"where": "starts_with(virtual.hypervisor, 'k')"}), facts())


@pytest.mark.parametrize(
    ("rule", "running", "lines", "warning"),
    [
        ({"groups": "db"}, facts(), boot(), "No rule"),
        ({}, facts(), None, "Drift could not be judged"),
        ({"microcode": {"06-55-07": 5}}, facts(), boot(), "CPU 06-55-04"),
        ({"smt": "off"}, GUEST, boot(), "guest cannot see"),
    ],
)
def test_what_was_not_judged_is_said(rule, running, lines, warning):
    (said,) = judged(policy(rule), running, lines)["warnings"]
    assert warning in said


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"parameters": "mds=off"}, {"parameters": "mds=full"}),
        ({"parameters": "nopti"}, {"forbid": "pti=off"}),
        ({"parameters": "mitigations=auto,nosmt"}, {"forbid": "nosmt"}),
        ({"parameters": "mitigations=off"}, {"require": "meltdown"}),
        ({"smt": "off"}, {"forbid": "nosmt"}),
        ({"parameters": "spectre_v2=retpoline"}, {"require": {"spectre_v2": {"mechanism": "IBRS"}}}),
        ({"require": {"retbleed": {"mechanism": "IBRS"}}}, {"require": {"retbleed": {"mechanism": "stuff"}}}),
    ],
)
def test_contradictions_name_both_rules_only_where_both_apply(one, other):
    with pytest.raises(MitigationError, match=r"on web1: rule 'a' .* but rule 'b'|on web1: rule 'b' .* but rule 'a'"):
        judged(policy(one, other), facts(), boot())
    assert judged(policy(one, other | {"groups": "db"}), facts(), boot())["rules"] == ["a"]


def test_a_cure_that_is_forbidden_is_no_cure():
    (finding,) = judged(policy({"require": "mds"}, {"forbid": "nosmt"}), facts(), boot())["findings"]
    assert finding["status"] == "not_fixable"
    assert "'b' forbids nosmt" in finding["reason"]


@pytest.mark.parametrize(
    ("exception", "status"),
    [
        ({"allow": "mitigations=off"}, "excepted"),
        ({"rules": "a"}, "excepted"),
        ({"rules": "a", "hosts": [], "groups": "web"}, "excepted"),
        ({"rules": "a", "expires": TODAY}, "excepted"),
        ({"rules": "a", "expires": "2027-01-14"}, "fixable"),
        ({"rules": "a", "hosts": "web2"}, "fixable"),
        ({"rules": "a", "trials_only": "yes"}, "fixable"),
        ({"allow": "meltdown"}, "fixable"),
    ],
)
def test_exceptions(exception, status):
    assert judged(policy(FORBID_OFF | {"require": "meltdown"}, exceptions=[exception]), OFF)["status"] == status


def test_an_allowed_vulnerability_allows_its_own_switch_but_not_its_neighbours():
    loaded = policy({"forbid": "retbleed=off", "require": "retbleed meltdown"}, exceptions=[{"allow": "retbleed"}])
    result = judged(loaded, facts("retbleed=off nopti", retbleed="Vulnerable", meltdown="Vulnerable"))
    statuses = {finding["subject"]: finding["status"] for finding in result["findings"]}
    assert statuses == {"retbleed=off": "excepted", "retbleed": "excepted", "meltdown": "fixable"}


@pytest.mark.parametrize(
    ("expires", "words"), [("2027-02-15", []), ("2027-02-14", ["expires"]), ("2027-01-14", ["expired"])]
)
def test_expiry_is_announced_thirty_days_ahead(expires, words):
    warnings = judged(policy({}, exceptions=[{"allow": "mds", "expires": expires}]), facts(), boot())["warnings"]
    assert [
        word for word in ("expires", "expired") for warning in warnings if f"{word} on {expires}" in warning
    ] == words


@pytest.mark.parametrize(
    ("name", "by_default"), [("kernel-defaults", True), ("trusted-compute", True), ("shared-hypervisor", False)]
)
def test_ready_policies(name, by_default):
    loaded = load_policy(name, CATALOGUE)
    assert judged(loaded, facts(), boot())["passes"] is by_default
    assert not judged(loaded, OFF, boot("mitigations=off"))["passes"]


@pytest.mark.parametrize(
    ("allow", "line", "status", "lines", "passes"),
    [
        ("spectre_bhi=off", "spectre_bhi=off", "Mitigation: Enhanced IBRS; BHI: Vulnerable", None, True),
        ("spectre_bhi=off", "spectre_bhi=off nospectre_v2", "Vulnerable; BHI: Vulnerable", None, False),
        ("spectre_bhi=off", "spectre_bhi=off", "Vulnerable; BHI: Vulnerable", None, False),
        ("nospectre_v2", "spectre_bhi=off nospectre_v2", "Vulnerable; BHI: Vulnerable", None, True),
        ("nospectre_v2", "", "", boot(template="nospectre_v2"), False),
    ],
)
def test_an_allowed_parameter_excuses_only_the_state_that_it_causes(allow, line, status, lines, passes):
    loaded = policy({"require": "spectre_v2"}, exceptions=[{"allow": allow}])
    assert judged(loaded, facts(line, "cascade lake", spectre_v2=status), lines)["passes"] is passes


def test_old_microcode_does_not_pass_where_the_kernel_is_silent_on_it():
    loaded = policy({"require": "old_microcode"})
    assert judged(loaded, facts())["status"] == "not_fixable"
    assert judged(loaded, facts(old_microcode="Not affected"))["passes"]
    assert judged(loaded, facts(machine="graviton"))["passes"]


@pytest.mark.parametrize(("line", "status"), [("", "compliant"), ("dis_ucode_ldr", "drift")])
def test_a_line_to_come_without_the_microcode_loader_is_drift(line, status):
    assert judged(policy({"microcode": "0x1"}), facts(), boot(line))["status"] == status


def test_a_rule_that_an_unknown_cpu_escapes_is_named():
    unknown, _ = gather({**host_files("skylake"), "/proc/cpuinfo": ""})
    loaded = policy(FORBID_OFF, {"where": "cpu.vendor == 'GenuineIntel'", "smt": "off"})
    assert "'b' selects by CPU" in judged(loaded, unknown, boot())["warnings"][0]


def test_kernel_defaults_forbids_every_value_that_weakens_its_own_flaw():
    loaded, host = load_policy("kernel-defaults", CATALOGUE), facts()
    for name, parameter in CATALOGUE.parameters.items():
        for token in (f"{name}={value}".rstrip("=") for value in parameter.values):
            booted = on_line(host, token)
            if Boot(booted, CATALOGUE).tokens_weakening(parameter.vulnerability or "meltdown"):
                assert not judged(loaded, booted)["passes"], token
