# SPDX-License-Identifier: GPL-3.0-or-later
"""Microcode on disk, against the vendors' real files as Debian ships them."""

import gzip
import re
import subprocess

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.advisories import ADVISORIES
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.advisory import standing
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.cpu import describe_cpu, parse_cpuinfo
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.microcode import describe_microcode
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.vendor_lists import affected_cpus
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.vulnerabilities import INTEL

from tests.support.debian_microcode import unpacked_packages
from tests.support.kernel_trees import write_tree, x86_cpuinfo

PLATFORMS = [1 << bit for bit in range(8)]


@pytest.fixture(scope="module")
def packages():
    return unpacked_packages()


def on_disk(root, vendor, family, model, stepping, platform=1):
    cpuinfo = parse_cpuinfo(x86_cpuinfo(vendor, family, model, stepping))
    log, warnings = [f"microcode: pf={platform:#x}"], []
    found = describe_microcode(Host(str(root)), cpuinfo, describe_cpu(cpuinfo, "x86"), False, None, log, warnings)
    assert warnings == []
    return found["on_disk"] and int(found["on_disk"], 16)


def test_intel_agrees_with_iucode_tool(packages):
    (folder,) = {path.resolve() for path in packages.rglob("intel-ucode")}
    listing = subprocess.check_output([next(packages.rglob("sbin/iucode_tool")), "--list-all", folder], text=True)
    updates = {}
    for fields in re.findall(r"sig (0x\w+), pf_mask (0x\w+), [\d-]+, rev (0x\w+)", listing):
        cpu, mask, revision = (int(field, 16) for field in fields)
        identity = ((cpu >> 8 & 15) + (cpu >> 20 & 255), (cpu >> 4 & 15) | (cpu >> 12 & 0xF0), cpu & 15)
        updates.setdefault(identity, []).append((mask, revision))
    assert len(updates) > 100
    for identity, offered in updates.items():
        expected = [max((revision for mask, revision in offered if mask & bit), default=None) for bit in PLATFORMS]
        assert [on_disk(packages, "GenuineIntel", *identity, bit) for bit in PLATFORMS] == expected, identity


def test_amd_agrees_with_its_documentation(packages):
    newest = {}
    pattern = r"Family=(0x\w+) Model=(0x\w+) Stepping=(0x\w+): Patch=(0x\w+)"
    documents = (packages / "usr/share/doc/amd64-microcode").glob("*.gz")
    text = "".join(gzip.decompress(path.read_bytes()).decode() for path in documents)
    for fields in re.findall(pattern, text):
        *identity, revision = (int(field, 16) for field in fields)
        newest[tuple(identity)] = max(revision, newest.get(tuple(identity), 0))
    assert len(newest) > 20
    assert {identity: on_disk(packages, "AuthenticAMD", *identity) for identity in newest} == newest


def test_zstd_files(packages, tmp_path):
    plain = next(packages.rglob("microcode_amd_fam19h.bin"))
    packed = subprocess.check_output(["zstd", "--stdout", plain])
    write_tree(tmp_path, {f"/usr/lib/firmware/amd-ucode/{plain.name}.zst": packed})
    assert on_disk(tmp_path, "AuthenticAMD", 0x19, 1, 1) == on_disk(packages, "AuthenticAMD", 0x19, 1, 1) > 0


@pytest.mark.parametrize(("name", "release"), [("reptar", "20231114"), ("branch_privilege_injection", "20250512")])
def test_intels_fixing_release_is_the_border_of_an_advisory(packages, name, release):
    notes = gzip.decompress(next(packages.rglob("releasenote.md.gz")).read_bytes()).decode()
    section = notes.partition(f"[microcode-{release}]")[2].partition("## [microcode-")[0]
    updates = affected_cpus([line for line in section.splitlines() if re.search(r"\| 06-\w\w-\w\w/", line)], INTEL)
    verdicts = []
    for pattern, revisions in updates.items():
        numbers = dict(zip(("family", "model", "stepping"), bytes.fromhex(pattern.replace("-", "")), strict=True))
        cpu = {"vendor": INTEL, "flags": [], **numbers}
        verdicts += [[standing(ADVISORIES[name], cpu, new - step).verdict for step in (1, 0)] for new in revisions]
    borders = verdicts.count(["lacking", "fixed"])
    assert borders > 20 and borders + verdicts.count(["unaffected"] * 2) == len(verdicts)
