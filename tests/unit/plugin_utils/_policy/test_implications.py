# SPDX-License-Identifier: GPL-3.0-or-later
import random

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy

from tests.support.kernel_trees import EIBRS, RECORDED
from tests.support.policy_support import ALL_OFF, CATALOGUE, boot, facts, judged, policy

OFF = facts("mitigations=off", **ALL_OFF)
SWITCHES = (
    *("pti=off", "nopti", "nospectre_v1", "nospectre_v2", "spectre_v2_user=off", "spectre_bhi=off", "l1tf=off"),
    *("mds=off", "retbleed=off", "srbds=off", "kvm.nx_huge_pages=off", "tsa=user", "kpti=0", "no_entry_flush"),
    *("spec_store_bypass_disable=off", "mmio_stale_data=off", "gather_data_sampling=off", "spec_rstack_overflow=off"),
    "indirect_target_selection=off",
)


@pytest.mark.parametrize("switch", SWITCHES)
def test_everything_off_implies_each_switch(switch):
    assert judged(policy({"forbid": switch}), OFF)["status"] == "fixable"
    assert judged(policy({"forbid": switch}), facts(), boot(template="mitigations=off"))["status"] == "drift"
    excepted = policy({"forbid": switch}, exceptions=[{"allow": "mitigations=off"}])
    assert [judged(excepted, host)["status"] for host in (OFF, facts(switch))] == ["excepted", "excepted"]


@pytest.mark.parametrize(
    ("pattern", "line", "passes"),
    [
        ("retbleed", "mitigations=off", False),
        ("mitigations=no_guest_host", "mitigations=off", False),
        ("pti=off", "mitigations=auto,no_user_kernel", False),
        ("retbleed=off", "mitigations=auto,no_user_kernel", True),
        ("retbleed=off", "mitigations=auto,no_guest_host,no_user_kernel", False),
        ("spectre_bhi=off", "nospectre_v2", False),
        ("spectre_v2_user=off", "spectre_v2=off", False),
        ("kvm-intel.vmentry_l1d_flush=never", "l1tf=off", False),
        ("tsa=user", "tsa=off", False),
        ("nosmt", "l1tf=full,force", False),
        ("mitigations=off", "pti=off", True),
        ("nospectre_v2", "spectre_bhi=off", True),
        ("nosmt dis_ucode_ldr tsx=on pti=on retbleed=stuff quiet=1", "mitigations=off", True),
    ],
)
def test_forbidding_a_switch_forbids_what_implies_it(pattern, line, passes):
    assert judged(policy({"forbid": pattern}), facts(line))["passes"] is passes


@pytest.mark.parametrize(
    ("rule", "allow", "running", "passes"),
    [
        ({"forbid": "pti=off"}, "nopti", OFF, True),
        ({"forbid": "pti=off mds=off"}, "meltdown", OFF, False),
        ({"forbid": "mitigations=off pti=off"}, "nopti", OFF, False),
        ({"forbid": "retbleed"}, "retbleed=stuff", facts("retbleed=off"), False),
        ({"forbid": "nosmt"}, "mitigations=off", facts("retbleed=off,nosmt"), False),
        ({"forbid": "dis_ucode_ldr"}, "mitigations=off", facts("dis_ucode_ldr"), False),
        ({"smt": "off"}, "mitigations=off", OFF, False),
        ({"require": "old_microcode"}, "mitigations=off", facts("mitigations=off", old_microcode="Vulnerable"), False),
        ({"require": "vmscape"}, "mitigations=off", OFF, False),
        ({"require": "gds"}, "mitigations=off", facts(gather_data_sampling="Unknown: Dependent on hypervisor"), False),
        ({"require": "srbds"}, "mitigations=off", facts(srbds="Unknown: Dependent on hypervisor status"), True),
        ({"require": "gds"}, "mitigations=off", facts(gather_data_sampling="Vulnerable: No microcode"), True),
        ({"require": "gds"}, "pti=off", facts(gather_data_sampling="Vulnerable: No microcode"), False),
        ({"require": {"spectre_v2": {"mechanism": "eIBRS"}}}, "mitigations=off", OFF, True),
        ({"require": {"spectre_v2": {"mechanism": "eIBRS"}}}, "mitigations=off", facts(), True),
    ],
)
def test_an_exception_covers_what_it_implies_and_no_more(rule, allow, running, passes):
    assert judged(policy(rule, exceptions=[{"allow": allow}]), running)["passes"] is passes


NO_BHI = EIBRS.replace("SW loop, KVM: SW loop", "Vulnerable")
BEFORE_BHI = "Mitigation: Enhanced IBRS, IBPB: conditional, RSB filling"


def spectre_v2(line, text):
    return facts(line, "cascade lake", spectre_v2=text)


@pytest.mark.parametrize(
    ("rule", "allow", "running", "passes"),
    [
        ({"require": "spectre_v2"}, "CVE-2024-2201", spectre_v2("", NO_BHI), True),
        ({"require": "spectre_v2"}, "Branch History Injection", spectre_v2("spectre_bhi=off", NO_BHI), True),
        ({"require": "spectre_v2"}, "bhi", spectre_v2("nospectre_v2", "Vulnerable"), False),
        ({"require": "spectre_v2"}, "bhi", spectre_v2("", f"{NO_BHI} - vulnerable module loaded"), False),
        ({"require": "spectre_v2"}, "bhi", spectre_v2("", NO_BHI.replace("conditional", "disabled")), False),
        ({"require": "spectre_v2"}, "pbrsb", spectre_v2("", NO_BHI), False),
        ({"require": "spectre_v2"}, "pbrsb", spectre_v2("", EIBRS.replace("SW sequence", "Vulnerable")), True),
        ({"require": "spectre_v2"}, "CVE-2017-5715", spectre_v2("nospectre_v2", "Vulnerable"), True),
        ({"require": "bhi"}, "CVE-2022-0001", spectre_v2("", BEFORE_BHI), True),
        ({"require": "bhi"}, "mitigations=off", spectre_v2("", BEFORE_BHI), True),
        ({"require": "pbrsb"}, "bhi", spectre_v2("", BEFORE_BHI), False),
        ({"require": {"bhi": "partial"}}, "spectre_bhi=off", spectre_v2("", NO_BHI), True),
        ({"forbid": "spectre_bhi=off"}, "bhi", spectre_v2("spectre_bhi=off", NO_BHI), True),
        ({"forbid": "spectre_v2=off"}, "bhi", spectre_v2("nospectre_v2", "Vulnerable"), False),
    ],
)
def test_an_exception_for_one_cve_leaves_the_rest_of_spectre_v2_required(rule, allow, running, passes):
    loaded = policy(rule, exceptions=[{"allow": allow}])
    assert load_policy(loaded, CATALOGUE) == loaded
    assert judged(loaded, running)["passes"] is passes


@pytest.mark.parametrize(
    ("running", "lines", "status"),
    [
        (spectre_v2("", EIBRS), boot(), "compliant"),
        (spectre_v2("", EIBRS.replace("conditional", "disabled")), boot(), "compliant"),
        (spectre_v2("", EIBRS), boot("spectre_bhi=off"), "drift"),
        (spectre_v2("", NO_BHI), boot(), "fixable"),
        (spectre_v2("spectre_bhi=off", NO_BHI), boot("spectre_bhi=off"), "fixable"),
        (spectre_v2("spectre_bhi=off", NO_BHI), boot(), "pending_reboot"),
        (facts("", "graviton", spectre_v2="Mitigation: CSV2, but not BHB"), boot(), "not_fixable"),
    ],
)
def test_a_cve_that_is_wide_open_is_not_partly_mitigated(running, lines, status):
    assert judged(policy({"require": {"bhi": "partial"}}), running, lines)["status"] == status


def test_a_rule_that_names_everything_off_reports_it_once():
    assert len(judged(policy({"forbid": ["mitigations=off", *SWITCHES]}), OFF)["findings"]) == 1


FLAWS = ("all", "meltdown", "spectre_v1", "spectre_v2", "mds", "retbleed", "gds", "srso", "ssb", "l1tf", "mmio", "its")
WEAKER_LINES = (
    *("mitigations=off", "pti=off", "retbleed=off", "spectre_v2=off", "mds=off", "mds=off mmio_stale_data=off"),
    *("gather_data_sampling=off", "nopti nospectre_v1", "indirect_target_selection=off", "spec_rstack_overflow=off"),
)
DEMANDS = [
    *({"forbid": switch} for switch in ("mitigations=off", *SWITCHES)),
    *({"require": {flaw: state}} for flaw in FLAWS for state in ("mitigated", "partial")),
    *({"require": {"spectre_v2": {"mechanism": words}}} for words in ("IBRS", "Retpolines")),
    *({"parameters": token} for token in ("mds=full", "pti=on", "retbleed=stuff", "mitigations=auto,nosmt")),
    {"smt": "off"},
]


def twins(machine):
    """Pairs of one machine's recorded boots: the safer line, and the less safe."""
    lines = [line for line in WEAKER_LINES if line in RECORDED[machine].get("changes", {})]
    pairs = [("", line) for line in lines]
    return pairs + [(line, "mitigations=off") for line in lines[1:] if "mitigations=off" in lines]


@pytest.mark.parametrize("machine", [machine for machine in RECORDED if twins(machine)])
def test_a_host_is_never_worse_off_for_being_safer(machine):
    chance, decisive = random.Random(machine), 0
    for __ in range(120):
        safer, weaker = chance.choice(twins(machine))
        allow = [*chance.choice([weaker, "mitigations=off", "nopti"]).split(), chance.choice(FLAWS[1:])]
        loaded = policy(*chance.sample(DEMANDS, 2), exceptions=[{"allow": allow}])
        verdicts = [judged(loaded, facts(line, machine), boot(line)) for line in (weaker, safer)]
        if verdicts[0]["passes"]:
            decisive += 1
            assert verdicts[1]["passes"], (loaded, weaker, verdicts[1]["findings"])
    assert decisive > 20
