# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.boot import BootView, on_line
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import unmatched_rules
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy

from tests.support.kernel_trees import gather, host_files
from tests.support.policy_support import ALL_OFF, CATALOGUE, NO_SMT, TODAY, boot, facts, judged, policy

OFF = facts("mitigations=off", **ALL_OFF)
GUEST = facts(flags="fpu hypervisor")
FORBID_OFF = {"forbid": "mitigations=off"}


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


UNKNOWN_CPU, __ = gather({**host_files("skylake"), "/proc/cpuinfo": ""})
UNKNOWN_SMT = facts() | {"smt": {"control": None, "active": None}}
BEFORE_GDS = facts() | {"vulnerabilities": {"meltdown": facts()["vulnerabilities"]["meltdown"]}}


@pytest.mark.parametrize(
    ("rules", "running", "words"),
    [
        ([], facts(), "- name: every other host"),
        ([FORBID_OFF | {"groups": "wbe"}], OFF, "No rule"),
        ([{"microcode": {"06-55-07": 5}}], facts(), "CPU 06-55-04"),
        ([{"microcode": {"06-55-07": 5}}], facts(machine="graviton"), "no revision for the CPU"),
        ([{"smt": "off"}], facts(flags="fpu hypervisor", smt="notsupported"), "guest cannot see"),
        ([{"smt": "off"}], GUEST, "guest cannot see"),
        ([{}, {"where": "starts_with(virtual.hypervisor, 'k')"}], facts(), "The selector failed"),
        ([{}, {"where": "cpu.vendor == 'GenuineIntel'"}], UNKNOWN_CPU, "selects by cpu"),
        ([{}, {"where": "smt.active && !(virtual.guest)"}], UNKNOWN_SMT, "'b' applies is unknown"),
        ([{"require": "CVE-2022-0001"}], facts(spectre_v2="Mitigation: IBRS"), "Update the kernel"),
        ([{"require": "spectre_v2 BHI"}], facts(spectre_v2="Mitigation: IBRS"), "requires bhi"),
        ([{"require": "gds"}], BEFORE_GDS, "Audit the host again"),
        ([{"require": "all"}], BEFORE_GDS, "Audit the host again"),
        ([{"parameters": "mds=full"}], facts('note="open'), "open quote"),
    ],
)
def test_what_could_not_be_judged_fails(rules, running, words):
    result = judged(policy(*rules), running)
    assert (result["status"], result["passes"]) == ("unjudged", False)
    assert words in next(finding["reason"] for finding in result["findings"] if finding["status"] == "unjudged")


def test_a_rule_that_cannot_be_judged_hides_no_other():
    loaded = policy(FORBID_OFF, {"where": "starts_with(virtual.hypervisor, 'k')"})
    assert [finding["status"] for finding in judged(loaded, OFF)["findings"]] == ["unjudged", "fixable"]


@pytest.mark.parametrize(
    "where", ["smt.active && virtual.guest", "smt.active != `null`", "virtual.hypervisor == 'kvm'"]
)
def test_a_missing_fact_that_cannot_change_the_answer_does_no_harm(where):
    assert judged(policy({}, {"where": where}), UNKNOWN_SMT)["status"] == "compliant"


@pytest.mark.parametrize(
    ("rule", "exception"),
    [
        ({"microcode": {"06-55-07": 5}}, {"allow": "microcode"}),
        ({"smt": "off"}, {"allow": "smt"}),
        ({"smt": "off", "where": "starts_with(cpu.family, 'k')"}, {"rules": "a"}),
    ],
)
def test_what_could_not_be_judged_can_be_excepted(rule, exception):
    assert judged(policy(rule, exceptions=[exception]), GUEST)["status"] == "excepted"


def test_a_cve_with_its_own_field_passes_and_survives_a_second_loading():
    loaded = policy({"require": "CVE-2022-0001 pbrsb"})
    assert load_policy(loaded, CATALOGUE) == loaded
    assert judged(loaded, facts(machine="cascade lake"))["status"] == "compliant"


def test_a_rule_with_only_a_name_covers_its_hosts():
    assert judged(policy(FORBID_OFF | {"groups": "db"}, {}), OFF)["status"] == "compliant"


@pytest.mark.parametrize(("lines", "unread"), [(boot(), False), (None, True), ({"lines": {"default": "quiet"}}, True)])
def test_unreadable_boot_files_fail_no_host_but_show(lines, unread):
    result = judged(policy(FORBID_OFF), facts(), lines)
    assert (result["passes"], result["boot_unread"], bool(result["warnings"])) == (True, unread, unread)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"parameters": "mds=off"}, {"parameters": "mds=full"}),
        ({"parameters": "nopti"}, {"forbid": "pti=off"}),
        ({"parameters": "mitigations=auto,nosmt"}, {"forbid": "nosmt"}),
        ({"parameters": "mitigations=off"}, {"require": "meltdown"}),
        ({"parameters": "mitigations=off"}, {"forbid": "pti=off"}),
        ({"smt": "off"}, {"forbid": "nosmt"}),
        ({"parameters": "spectre_v2=retpoline"}, {"require": {"spectre_v2": {"mechanism": "IBRS"}}}),
        ({"require": {"retbleed": {"mechanism": "IBRS"}}}, {"require": {"retbleed": {"mechanism": "stuff"}}}),
    ],
)
def test_contradictions_name_both_rules_only_where_both_apply(one, other):
    result = judged(policy(one, other), facts(), boot())
    reason = result["findings"][0]["reason"]
    assert result["status"] == "unjudged"
    assert all(words in reason for words in ("contradicts itself", "rule 'a'", "rule 'b'"))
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


@pytest.mark.parametrize(
    ("line", "passes"),
    [
        ("microcode=dis_ucode_ldr", False),
        ("mitigations=off,nosmt", False),
        ("clearcpuid=md_clear", False),
        ("clearcpuid=avx512f,235", False),
        ("clearcpuid=arch_capabilities", False),
        ("setcpuid=srso_no", False),
        ("clearcpuid=avx512f", True),
        ("mitigations=auto,nosmt retbleed=stuff tsx=off", True),
    ],
)
def test_kernel_defaults_knows_the_other_ways_to_switch_off(line, passes):
    assert judged(load_policy("kernel-defaults", CATALOGUE), facts(line))["passes"] is passes


def test_kernel_defaults_forbids_every_value_that_weakens_its_own_flaw():
    loaded, host = load_policy("kernel-defaults", CATALOGUE), facts()
    for name, parameter in CATALOGUE.parameters.items():
        for token in (f"{name}={value}".rstrip("=") for value in parameter.values):
            booted = on_line(host, token)
            if BootView(booted, CATALOGUE).tokens_weakening(parameter.vulnerability or "meltdown"):
                assert not judged(loaded, booted)["passes"], token


@pytest.mark.parametrize(
    ("word", "status"),
    [
        ("CVE-2018-3615", "unjudged"),
        ("CVE-2018-3646", "unjudged"),
        ("CVE-2018-3620", "compliant"),
        ("l1tf", "compliant"),
    ],
)
def test_a_cve_of_l1tf_that_the_status_is_silent_on_does_not_pass(word, status):
    host = facts(l1tf="Mitigation: PTE Inversion")

    assert judged(policy({"require": [word]}), host)["status"] == status
