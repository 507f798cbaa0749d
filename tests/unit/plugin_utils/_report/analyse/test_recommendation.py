# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
import yaml
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.protection import weakened
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.recommendation import policy_text
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.model import Observed

from tests.support.fleets import PROFILES, Run, make_facts, measured_fleet, only

STUFF = {"parameters": ["retbleed=stuff"]}
NO_PTI = {"parameters": ["pti=off"]}


@pytest.fixture
def advise(build):
    def advice(gains, objections=None, **profiles):
        run = measured_fleet(1, profiles={**PROFILES, **profiles}, gains=gains, objections=objections)
        return only(build(run.target("spare"))["recommendations"])

    return advice


def test_without_a_policy_less_protection_is_never_recommended(advise):
    advice = advise({"unmitigated": 0.5})
    assert (advice["profile"], advice["policy_fragment"]) == (None, None)
    assert "gives up protection" in only(advice["passed_over"])["reason"]


def test_another_mechanism_is_recommended_with_both_status_lines_as_a_valid_policy(advise):
    advice = advise({"unmitigated": 0.5, "stuff": 0.2}, stuff=STUFF)
    assert advice["state_changes"] == [
        {"name": "retbleed", "reference": "Mitigation: IBRS", "profile": "Mitigation: Stuffing"}
    ]
    assert "security decision" in advice["cautions"][0]
    rule, last = yaml.safe_load(advice["policy_fragment"])["rules"]
    assert list(last) == ["name"]
    assert (rule["hosts"], rule["parameters"]) == (["spare", "web0"], ["retbleed=stuff"])
    assert len(load_policy(advice["policy_fragment"], Catalogue())["rules"]) == 2


def test_the_fastest_that_the_policy_allows_is_for_the_hosts_it_was_asked_about(advise):
    advice = advise({"unmitigated": 0.9, "no_pti": 0.3}, {"unmitigated": ["Forbidden."]}, no_pti=NO_PTI)
    assert (advice["profile"], advice["hosts"]) == ("no_pti", ["web0"])
    assert advice["reason"].endswith("gives up protection: Meltdown.")


@pytest.mark.parametrize(("gain", "chosen"), [(0.515, "no_pti"), (0.9, "unmitigated")])
def test_protection_is_not_given_up_for_a_lead_that_may_be_noise(advise, gain, chosen):
    advice = advise({"unmitigated": gain, "no_pti": 0.5}, {}, no_pti=NO_PTI)
    assert advice["profile"] == chosen
    assert ("may be noise" in only(advice["passed_over"])["reason"]) == (chosen == "no_pti")


def test_no_rule_comes_from_confounded_figures(build):
    run = measured_fleet(3, objections={})
    run.find("measurement", workload="redis")[0]["activity"] = [{"other_load_percent": 60}]
    assert "confounder" in only(only(build(run)["recommendations"])["passed_over"])["reason"]


@pytest.mark.parametrize("category", ["application", "micro"])
def test_no_rule_comes_from_a_profile_that_slows_a_workload(build, category):
    run = measured_fleet(1, workloads={"web": ("application", 1), "db": (category, -0.2)}, objections={})
    assert only(only(build(run)["recommendations"])["passed_over"])["reason"] == "It is slower for db."


def test_no_rule_comes_from_a_profile_under_which_a_workload_fails(build):
    run = measured_fleet(1, workloads={"web": ("application", 1), "db": ("application", 1)}, objections={})
    for boot in run.find("boot", profile="unmitigated"):
        only(run.find("measurement", boot_id=boot["boot_id"], workload="db"))["error"] = "It crashed."
    assert "db ran under current" in only(only(build(run)["recommendations"])["passed_over"])["reason"]


@pytest.mark.parametrize("stored", [True, False])
def test_a_switch_from_the_users_catalogue_is_known_to_lower_protection(build, stored):
    catalogue = {"parameters": {"newflaw": {"values": ["on", "off"]}}}
    profiles = {"current": {"parameters": []}, "stuff": {"parameters": ["retbleed=stuff", "newflaw=off"]}}
    run = measured_fleet(1, Run(catalogue=catalogue if stored else None), profiles=profiles, gains={"stuff": 0.3})
    advice = only(build(run, catalogue=None if stored else catalogue)["recommendations"])
    assert "With newflaw=off" in only(advice["passed_over"])["reason"]


def test_keeping_every_state_comes_before_speed(advise):
    advice = advise({"unmitigated": 0.9, "stuff": 0.2}, {}, stuff=STUFF)
    assert advice["profile"] == "stuff"
    assert "allowed and" in only(advice["passed_over"])["reason"]


@pytest.mark.parametrize(
    "extra", [{"kernel": "6.12"}, {"before": "x"}, {"workload_options": {"redis": {"clients": 1}}}, {"remove": ["x"]}]
)
def test_what_parameters_alone_cannot_enforce_is_not_recommended(advise, extra):
    assert advise({"stuff": 0.3}, stuff={**STUFF, **extra})["profile"] is None


def test_a_gain_must_be_established_and_not_a_false_alarm(advise):
    advice = advise({"same": 0.3}, stuff=STUFF, same={"parameters": ["quiet"]})
    assert advice["profile"] is None
    assert "No overall gain" in only(advice["passed_over"], profile="stuff")["reason"]
    assert "identical" in only(advice["passed_over"], profile="same")["reason"]


def test_one_host_that_the_policy_forbids_is_enough(build):
    run = measured_fleet(3, objections={}).measure("strict", objections={"unmitigated": ["Forbidden."]})
    assert only(build(run)["recommendations"])["profile"] is None


def test_protection_is_held_against_the_default_boot_as_well_as_the_reference(build):
    profiles = {"no_pti": NO_PTI, "both": {"parameters": ["pti=off", "retbleed=stuff"]}}
    assert only(build(measured_fleet(1, profiles=profiles, gains={"both": 0.3}))["recommendations"])["profile"] is None


def test_one_policy_covers_all_cohorts_but_no_host_that_two_disagree_on(build):
    first = measured_fleet(2, objections={}).measure("other", facts=make_facts("EPYC"), objections={})
    profiles = {"current": {"parameters": []}, "stuff": STUFF}
    second = measured_fleet(1, Run("second"), profiles=profiles, gains={"stuff": 0.3})
    rules = load_policy(policy_text(build(first, second)["recommendations"]), Catalogue())["rules"]
    assert sorted(host for rule in rules for host in rule["hosts"]) == ["other", "web1"]


@pytest.mark.parametrize(
    ("state", "before", "after", "is_weaker"),
    [
        ("mitigated", "Mitigation: IBRS; IBPB: conditional", "Mitigation: IBRS; IBPB: disabled", True),
        (
            "mitigated",
            "Mitigation: Retpolines; STIBP: forced",
            "Mitigation: Retpolines; IBRS_FW; STIBP: disabled",
            True,
        ),
        ("mitigated", "Mitigation: Retpolines; STIBP: forced", "Mitigation: IBRS; STIBP: disabled", False),
        ("partial", "Mitigation: IBRS; BHI: Vulnerable", "Mitigation: Retpolines; BHI: Vulnerable", False),
        ("partial", "Mitigation: x; BHI: Vulnerable", "Mitigation: x; PBRSB: Vulnerable; BHI: Vulnerable", True),
        ("vulnerable", "Vulnerable: Clear CPU buffers attempted, no microcode", "Vulnerable", True),
        ("vulnerable", "Vulnerable", "Vulnerable: Clear CPU buffers attempted, no microcode", False),
        ("vulnerable", "Vulnerable: No microcode", "Vulnerable", False),
    ],
)
def test_a_gap_can_open_while_the_state_stays_the_same(state, before, after, is_weaker):
    observed = [Observed({"flaw": text, "smt": "on"}, {"flaw": state}, None, None) for text in (before, after)]
    assert weakened(*observed) == ["flaw"] * is_weaker


def test_dropping_a_general_defence_counts_though_no_status_changes():
    guarded, open_ = (
        Observed(state, {}, None, None) for state in ({"pti": "on", "smt": "off"}, {"pti": "off", "smt": "on"})
    )
    assert (weakened(guarded, open_), weakened(open_, guarded)) == (["pti", "smt"], [])


@pytest.mark.parametrize("token", ["l1tf=off", "kvm.nx_huge_pages=0", "noibpb", "mitigations=auto,no_guest_guest"])
def test_a_loss_that_no_status_shows_is_not_recommended_without_a_policy(advise, token):
    assert advise({"stuff": 0.3}, stuff={"parameters": ["retbleed=stuff", token]})["profile"] is None


@pytest.mark.parametrize(
    ("stronger", "weaker"),
    [
        ("Speculative Store Bypass disabled", "Speculative Store Bypass disabled via prctl"),
        ("Retpolines; IBPB: always-on", "Retpolines; IBPB: conditional"),
        ("Retpolines; STIBP: forced", "Retpolines; STIBP: conditional"),
        ("PTE Inversion; VMX: cache flushes", "PTE Inversion; VMX: conditional cache flushes"),
    ],
)
def test_a_lower_degree_of_one_defence_is_less_protection(stronger, weaker):
    high, low = (Observed({"a": f"Mitigation: {text}"}, {"a": "mitigated"}, None, None) for text in (stronger, weaker))
    assert (weakened(high, low), weakened(low, high)) == (["a"], [])
