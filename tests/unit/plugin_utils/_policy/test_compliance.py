# SPDX-License-Identifier: GPL-3.0-or-later
"""The ready policies stig, anssi and kspp."""

import functools
from xml.etree import ElementTree

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.enforce.change import wanted_change
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import unmatched_rules
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.support.fleets import Run
from tests.support.kernel_trees import facts_of
from tests.support.policy_support import ALL_OFF, CATALOGUE, boot, facts, judged, on_web1, policy

ANSSI = "l1tf=full,force pti=on spec_store_bypass_disable=seccomp spectre_v2=on mds=full,nosmt"
ready = functools.cache(lambda name: load_policy(name, CATALOGUE))


@pytest.mark.parametrize(
    ("name", "machine", "expected"),
    [
        ("stig", "zen 2", "pti=on"),
        ("stig", "graviton", ""),
        ("anssi", "skylake", ANSSI),
        ("kspp", "cascade lake", "mitigations=auto,nosmt pti=on nosmt"),
        ("kspp", "graviton", "nosmt"),
    ],
)
def test_what_enforcement_would_add(name, machine, expected):
    assert wanted_change(on_web1(ready(name)), facts("", machine), boot(), {})["add"] == expected.split()


def test_a_line_that_scanners_pass_fails_where_the_kernel_runs_without_pti(tmp_path):
    line = "pti=on mitigations=off"
    run = Run(playbook="audit").target("off", facts(line, flags="fpu", **ALL_OFF)).target("on", facts("pti=on"))
    report = publish([run.save(tmp_path)], tmp_path, policy=ready("stig"))
    assert report["policy"]["failing"] == ["off"]
    assert [one["subject"] for one in report["policy"]["findings"] if "RHEL-09-212050" in one["ids"]] == ["pti=on"]
    junit = ElementTree.parse(tmp_path / "junit.xml")
    assert "RHEL-09-212050" in junit.find(".//testcase[@classname='policy'][@name='off']/failure").text
    (case,) = (one for one in junit.iterfind(".//testcase[@classname='rules']") if "RHEL-09-212050" in one.get("name"))
    assert case.find("failure").text == "Failing: off\nPassing: 1 host"


def test_an_architecture_that_a_standard_does_not_cover_does_not_pass():
    assert judged(ready("anssi"), facts("", "graviton"))["status"] == "unjudged"


def weakenings(loaded, host):
    return [text for text in judged(loaded, host, boot())["warnings"] if "weaken" in text]


def test_it_says_where_a_rule_weakens_a_host():
    new = facts_of("skylake", release="6.18.3")
    (warning,) = weakenings(ready("anssi"), new)
    assert all(words in warning for words in ("ANSSI-BP-028-R8", "would weaken", "spectre_v2=on leaves Retbleed open"))
    reasons = wanted_change(on_web1(ready("anssi")), new, boot(), {})["reasons"]
    assert any(
        text.startswith("Protection is lost: spectre_v2=on weakens the mitigation of Retbleed") for text in reasons
    )
    assert "weakens" in weakenings(ready("anssi"), facts_of("skylake", ANSSI, "6.18.3", retbleed="Vulnerable"))[0]
    assert weakenings(policy({"parameters": "spectre_v2=on retbleed=stuff"}), new) == []
    assert (
        weakenings(ready("anssi"), facts()) == weakenings(ready("anssi"), facts_of("cascade lake", "", "6.18.3")) == []
    )
    assert "replaces" in weakenings(ready("anssi"), facts("spec_store_bypass_disable=on"))[0]
    assert "overrides l1tf=full" in weakenings(ready("kspp"), facts("l1tf=full"))[0]


@pytest.mark.parametrize("name", ["stig", "anssi", "kspp"])
@pytest.mark.parametrize("machine", ["skylake", "zen 2"])
def test_boot_files_alone_do_not_pass(name, machine):
    host = facts("", machine)
    line = " ".join(wanted_change(on_web1(ready(name)), host, boot(), {})["add"])
    findings = judged(ready(name), host, boot(line))["findings"]
    assert {one["subject"]: one["status"] for one in findings}["pti=on"] == "pending_reboot"


def test_a_standards_rule_for_other_hardware_is_no_mistake():
    assert unmatched_rules(ready("kspp"), set()) == []
    assert unmatched_rules(policy({"ids": "SEC-1", "groups": "kvm"}), set())


def test_a_parameter_that_cannot_work_has_its_flaws_remedy():
    findings = judged(ready("anssi"), facts("", "7.3 Skylake-Server"), boot())["findings"]
    assert [one["kind"] for one in findings if one["status"] == "not_fixable"] == ["hypervisor"]
