# SPDX-License-Identifier: GPL-3.0-or-later
"""Flaws that no status file reports. The revisions here are from Intel's release notes and the kernel's source."""

import copy

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import load_catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy import actions
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.advisories.assess import assess

from tests.support.kernel_trees import gather, host_files, server
from tests.support.policy_support import CATALOGUE, boot, judged, policy

BPI = "branch_privilege_injection"
ROME, NAPLES, MILAN, ICE_LAKE = "17-31-00", "17-01-02", "19-01-01", "06-6a-06"
FALLBACK = "Zenbleed: please update your microcode for the most optimal fix"
GUEST = "fpu ssbd hypervisor"


def state(name, facts, catalogue=CATALOGUE):
    found = assess(facts, catalogue).get(name)
    return found.state if found else "not_affected"


@pytest.mark.parametrize(
    ("name", "cpu", "fix"),
    [
        ("reptar", ICE_LAKE, 0x0D0003B9),
        ("reptar", "06-8f-08", 0x2B0004D0),
        ("reptar", "06-8f-08", 0x2C000290),
        (BPI, "06-55-07", 0x05003901),
        (BPI, ICE_LAKE, 0x0D000404),
        (BPI, "06-8f-06", 0x2B000639),
        (BPI, "06-8f-08", 0x2C0003F7),
        (BPI, "06-cf-02", 0x210002A9),
        (BPI, "06-9a-04", 0x437),
        (BPI, "06-9a-04", 0xA),
        ("zenbleed", ROME, 0x0830107B),
        ("zenbleed", "17-a0-00", 0x08A00009),
        ("entrysign", ROME, 0x0830107D),
        ("entrysign", MILAN, 0x0A0011DB),
        ("entrysign", "19-11-01", 0x0A101154),
        ("entrysign", "1a-02-01", 0x0B002147),
    ],
)
def test_the_first_revision_with_the_fix_is_the_border(name, cpu, fix):
    before, after = (server(cpu, revision, log=[]) for revision in (fix - 1, fix))
    assert (state(name, before), state(name, after)) == ("vulnerable", "mitigated")
    assert name in set(before["microcode"]["missing_fixes"]) - set(after["microcode"]["missing_fixes"])
    guests = (server(cpu, revision, GUEST, log=[]) for revision in (1, fix - 1, fix, 0xFFFFFFFF))
    assert {(state(name, guest), guest["microcode"]["missing_fixes"]) for guest in guests} == {("unknown", None)}


@pytest.mark.parametrize(
    ("name", "cpu", "revision", "more", "expected"),
    [
        (BPI, "06-55-06", 0x4003605, {}, "unknown"),  # Dropped from Intel's table before the flaw was known.
        ("reptar", "06-55-06", 0x4003605, {}, "not_affected"),
        ("reptar", "06-3e-04", 0x42E, {}, "unknown"),
        ("reptar", "06-fe-01", 0x42E, {}, "unknown"),
        ("reptar", ICE_LAKE, 0, {}, "unknown"),
        ("reptar", ICE_LAKE, 0x8D000500, {}, "unknown"),  # Of a sample, not of the product.
        ("reptar", ROME, 1, {}, "not_affected"),
        ("reptar", "06-55-04", 1, {"flags": GUEST}, "unknown"),  # It may run on Ice Lake.
        ("zenbleed", NAPLES, 1, {"flags": GUEST}, "unknown"),
        ("zenbleed", "0f-06-01", 1, {"flags": GUEST}, "unknown"),
        ("zenbleed", MILAN, 1, {"flags": GUEST}, "not_affected"),
        ("zenbleed", NAPLES, 0x800126E, {}, "not_affected"),
        ("zenbleed", ROME, 0x8301055, {"log": [FALLBACK]}, "mitigated"),
        ("zenbleed", "17-90-02", 0x8900201, {"log": [FALLBACK]}, "mitigated"),
        ("zenbleed", ROME, 0x8301055, {}, "unknown"),
        ("zenbleed", ROME, 0x8301055, {"retbleed": None}, "vulnerable"),
        ("zenbleed", "17-84-00", 0x8400001, {"log": []}, "unknown"),
        ("div0", NAPLES, 0x800126E, {}, "vulnerable"),
        ("div0", NAPLES, 0x800126E, {"bugs": "srso div0"}, "partial"),
        ("div0", NAPLES, 0x800126E, {"bugs": "srso div0", "smt": "off"}, "mitigated"),
        ("div0", NAPLES, 1, {"bugs": "div0", "smt": "off", "flags": GUEST}, "unknown"),
        ("div0", NAPLES, 1, {"flags": GUEST}, "vulnerable"),
        ("fpdss", NAPLES, 0x800126E, {"log": ["AMD Zen1 FPDSS bug detected, enabling mitigation."]}, "mitigated"),
        ("fpdss", NAPLES, 0x800126E, {"log": []}, "vulnerable"),
        ("fpdss", NAPLES, 0x800126E, {}, "unknown"),
        ("spectre_v3a", "06-55-04", 0x2000043, {"flags": "fpu"}, "vulnerable"),
        ("spectre_v3a", "06-55-04", 0x200004D, {}, "mitigated"),
        ("spectre_v3a", "06-3e-04", 0x428, {"flags": "fpu"}, "unknown"),
        ("spectre_v3a", "06-55-04", 1, {"flags": "fpu hypervisor"}, "unknown"),
        ("entrysign", "17-01-01", 0x8001137, {}, "vulnerable"),
        ("entrysign", MILAN, 0xA0011DB, {"log": ["microcode: Updated early from: 0x0a0011d5"]}, "vulnerable"),
        ("entrysign", MILAN, 0xA101154, {}, "unknown"),
    ],
)
def test_states(name, cpu, revision, more, expected):
    assert state(name, server(cpu, revision, **more)) == expected


@pytest.mark.parametrize(
    ("part", "log", "expected"),
    [
        ("0xd0c", "", "not_affected"),
        ("0xd08", "", "unknown"),
        ("0xd03", "", "unknown"),
        ("0xd08", "CPU features: detected: Spectre-v3a\n", "mitigated"),
    ],
)
def test_spectre_v3a_on_arm(part, log, expected):
    files = host_files("graviton") | {"/var/log/dmesg": log}
    facts = gather(files | {"/proc/cpuinfo": files["/proc/cpuinfo"].replace("0xd0c", part)})[0]
    assert {name: found.state for name, found in assess(facts, CATALOGUE).items()} == {"spectre_v3a_arm": expected}


def test_what_the_facts_do_not_hold_is_unknown():
    older = copy.deepcopy(server(NAPLES, 0x800126E, log=[]))
    del older["cpu"]["bugs"]
    assert state("div0", older) == state("fpdss", older) == "unknown"
    unread = gather(host_files("skylake") | {"/proc/cpuinfo": ""})[0]
    assert {state(name, unread) for name in CATALOGUE.advisories} == {"unknown"}


def test_the_action_depends_on_what_is_on_disk_and_on_the_line():
    facts = copy.deepcopy(server(ICE_LAKE, 0xD000390, line="dis_ucode_ldr"))
    facts["microcode"]["on_disk"] = "0xd0003b9"
    found = assess(facts, CATALOGUE)
    assert found["reptar"].action.text == f"remove dis_ucode_ldr, and {actions.LOAD_MICROCODE.text}"
    assert found[BPI].action.text == f"remove dis_ucode_ldr, and {actions.UPDATE_MICROCODE.text}"


def statuses(require, facts, lines=None, **more):
    return [one["status"] for one in judged(policy({"require": require}, **more), facts, lines)["findings"]]


def test_a_policy_requires_them_by_name_and_not_by_all():
    old, new = server(ICE_LAKE, 0xD000390), server(ICE_LAKE, 0xD000404)
    assert statuses("all", old) == statuses("all", new)
    assert statuses("CVE-2023-23583, bpi, zenbleed", old) == ["not_fixable"] * 2
    assert statuses("CVE-2023-23583, bpi, zenbleed", new) == []
    assert statuses("reptar", old, exceptions=[{"allow": "CVE-2023-23583"}]) == ["excepted"]
    assert statuses("reptar", new, boot("dis_ucode_ldr")) == ["drift"]
    assert statuses("reptar", server(ICE_LAKE, 0xD000404, GUEST)) == ["unjudged"]
    assert statuses("div0", server(NAPLES, 0x800126E, bugs="div0"), boot()) == ["fixable"]
    assert statuses("div0", server(NAPLES, 0x800126E, bugs="div0", smt="off", line="nosmt"), boot()) == ["drift"]


def own(affected, vendor="intel", name="drip", **more):
    return Catalogue(load_catalogue({"advisories": {name: {"vendor": vendor, "affected": affected, **more}}}))


INTEL_NOTES = """
| Processor      | Stepping | F-M-S/PI    | Old Ver  | New Ver  | Products
|:---------------|:---------|:------------|:---------|:---------|:---------
| SPR-HBM        | Bx       | 06-8f-08/10 | 2c000410 | 2c000500 | Xeon Max
| SPR-SP         | E5/S3    | 06-8f-08/87 |          | 2b000700 | Xeon Scalable Gen4
"""
AMD_README = """Microcode patches in microcode_amd_fam19h.bin:
  Family=0x19 Model=0x01 Stepping=0x01: Patch=0x0a0011f0 Length=5568 bytes
  Minimum base ucode version for loading: 0x0a0011d9
"""


@pytest.mark.parametrize(
    ("vendor", "affected"),
    [
        ("intel", INTEL_NOTES),
        ("intel", INTEL_NOTES.splitlines()[-1].replace("|", "\t")),
        ("Intel", {"06-8F-08/87": "2b000700"}),
        ("intel", {"806F7 - 806F8": "0x2B000700 - 0x2c000500"}),
        ("GenuineIntel", {"06_8FH": ["0x2b000700"]}),
        ("intel", ["0x000806f8, 0x2b000700"]),
        ("intel", ["806F8;0x2b000700"]),
        ("intel", {"806F7 \u2014 806F8\u200b": "0x2b000700\u00a0\u2013 0x2c000500"}),
        ("intel", {"family 6 model 143 stepping 8": "0x2b000700"}),
        ("amd", AMD_README),
        ("AMD", {"0x00A00F11": "0x0A0011F0"}),
        ("amd", {"Family 19h Models 00h\u20130Fh": "0x0A0011F0"}),
    ],
)
def test_an_advisory_is_taken_as_vendors_write_it(vendor, affected):
    cpu, fix, other = (MILAN, 0xA0011F0, "19-11-01") if vendor.lower() == "amd" else ("06-8f-08", 0x2B000700, ICE_LAKE)
    hosts = server(cpu, fix - 1), server(cpu, fix), server(other, fix)
    assert [state("drip", one, own(affected, vendor)) for one in hosts] == ["vulnerable", "mitigated", "unknown"]
    assert state("drip", hosts[2], own(affected, vendor, unaffected="others")) == "not_affected"


def test_a_revision_of_another_platform_proves_nothing():
    assert state("drip", server("06-8f-08", 0x2C000100), own({"806F8": "0x2b000700"})) == "unknown"
    assert state("drip", server("06-9a-04", 0x421), own({"06-9a-04/40": "0000000c"})) == "unknown"
    assert state("drip", server(ICE_LAKE, 0xD000404), own({"606A6": "0xd000400, 0xd000500"})) == "unknown"
    assert state("drip", server(ICE_LAKE, 0xD000404), own({"606A6": "none"})) == "vulnerable"


def test_a_users_row_corrects_a_built_in_one():
    catalogue = own({"06_6AH": "0xd000500"}, name="reptar")
    assert state("reptar", server(ICE_LAKE, 0xD000404), catalogue) == "vulnerable"
    assert state("reptar", server("06-6c-01", 0x1000268), catalogue) == "mitigated"


@pytest.mark.parametrize(
    ("affected", "more", "words"),
    [
        ({"Ice Lake": "0x1"}, {}, "product's name"),
        ({"606A6": 64}, {}, "in quotes"),
        ({"606A6": "soon"}, {}, "not a revision"),
        ({"606A6": "0x0"}, {}, "not a revision"),
        ({"606A6": None}, {}, "not a revision"),
        ({"A00F11": "0xa0011f0"}, {}, "Check the vendor"),
        ({"Family 19 Model 1": "none"}, {"vendor": "amd"}, "0x19 or 19h"),
        ({"Family 19h Model 01": "none"}, {"vendor": "amd"}, "decimal or hexadecimal"),
        ({"A00F11": "0xa101154"}, {"vendor": "amd"}, "another CPU"),
        ("| SPR | 06-8f-08/87 | 2b000700 |", {}, "not a CPU and a revision"),
        ({}, {}, "needs 'affected'"),
        ({"606A6": "none"}, {"vendor": None}, "needs one 'vendor'"),
        ({"606A6": "none"}, {"unaffected": ["06-6a-06"]}, "both affected and unaffected"),
        ({"606A6": "none"}, {"name": "mds"}, "name of its own"),
    ],
)
def test_a_doubtful_advisory_is_refused(affected, more, words):
    with pytest.raises(MitigationError, match=words):
        own(affected, **more)
