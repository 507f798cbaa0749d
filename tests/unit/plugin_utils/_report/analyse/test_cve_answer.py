# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.exposure import answer_cve
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.model import Host

from tests.support.kernel_trees import EIBRS, facts_of, gather, host_files

BTI, BHI, PBRSB, BHB = "CVE-2017-5715", "CVE-2024-2201", "CVE-2022-26373", "CVE-2022-23960"
BEFORE_PBRSB = "Mitigation: Enhanced IBRS, IBPB: conditional, RSB filling"
BEFORE_BHI = f"{BEFORE_PBRSB}, PBRSB-eIBRS: SW sequence"
OFF = "Vulnerable; IBPB: disabled; STIBP: disabled; PBRSB-eIBRS: Not affected; BHI: Not affected"
BHI_OPEN = EIBRS.replace("BHI: SW loop", "BHI: Vulnerable")
RETPOLINES = "Mitigation: Retpolines; IBPB: conditional; PBRSB-eIBRS: SW sequence; BHI: Retpoline"
VMX_OPEN = "Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable"


def answer(word, facts):
    question = {"id": word, "vulnerabilities": Catalogue().find_vulnerabilities(word)}
    result = answer_cve(question, [Host("one", "ok", facts=facts)], Catalogue())
    return next(key for key in ("safe", "exposed", "unknown") if result[key])


@pytest.mark.parametrize(
    ("machine", "word", "text", "expected"),
    [
        ("cascade lake", BHI, BEFORE_BHI, "unknown"),
        ("cascade lake", "2022-0001", BEFORE_BHI, "unknown"),
        ("cascade lake", "Branch History Injection", BEFORE_BHI, "unknown"),
        ("cascade lake", BHI, EIBRS, "safe"),
        ("cascade lake", BHI, BHI_OPEN, "exposed"),
        ("cascade lake", BHI, EIBRS.replace("BHI: SW loop", "BHI: Syscall hardening"), "exposed"),
        ("cascade lake", BHI, EIBRS.replace("BHI: SW loop", "BHI: New words"), "unknown"),
        ("cascade lake", BHI, "Vulnerable: eIBRS with unprivileged eBPF", "exposed"),
        ("cascade lake", BHI, f"{RETPOLINES} - vulnerable module loaded", "exposed"),
        ("cascade lake", PBRSB, BEFORE_PBRSB, "unknown"),
        ("cascade lake", PBRSB, BEFORE_BHI, "safe"),
        ("cascade lake", "pbrsb", BHI_OPEN, "safe"),
        ("cascade lake", PBRSB, EIBRS.replace("SW sequence", "Vulnerable"), "exposed"),
        ("cascade lake", BTI, BHI_OPEN, "safe"),
        ("cascade lake", BTI, f"{BHI_OPEN} - vulnerable module loaded", "exposed"),
        ("cascade lake", BTI, BHI_OPEN.replace("conditional", "disabled"), "exposed"),
        ("cascade lake", "spectre_v2", BHI_OPEN, "exposed"),
        ("cascade lake", BHB, BHI_OPEN, "safe"),
        ("zen 2", BHI, OFF, "safe"),
        ("zen 2", PBRSB, "Vulnerable", "safe"),
        ("zen 2", BTI, OFF, "exposed"),
        ("graviton", BHB, "Not affected", "unknown"),
        ("graviton", "bhi", "Mitigation: Branch predictor hardening", "unknown"),
        ("graviton", BHB, "Mitigation: CSV2, BHB", "safe"),
        ("graviton", BHB, "Mitigation: CSV2, but not BHB", "exposed"),
        ("graviton", BTI, "Mitigation: CSV2, but not BHB", "safe"),
        ("graviton", BHI, "Mitigation: CSV2, but not BHB", "safe"),
        ("skylake", "CVE-2019-1125", "Mitigation: __user pointer sanitization", "unknown"),
        ("skylake", "swapgs", "Mitigation: usercopy/swapgs barriers and __user pointer sanitization", "safe"),
        ("power9", "CVE-2019-1125", "Vulnerable", "safe"),
        ("skylake", "CVE-2018-3620", VMX_OPEN, "safe"),
        ("skylake", "CVE-2018-3646", VMX_OPEN, "exposed"),
        ("skylake", "CVE-2018-3646", "Mitigation: PTE Inversion", "unknown"),
        ("skylake", "CVE-2018-3615", "Mitigation: PTE Inversion", "unknown"),
        ("cascade lake", "CVE-2018-3615", "Not affected", "safe"),
        ("skylake", "CVE-2022-29900", "Vulnerable", "safe"),
        ("skylake", "CVE-2022-29901", "Vulnerable", "exposed"),
        ("zen 2", "CVE-2022-29900", "Vulnerable", "exposed"),
        ("zen 2", "CVE-2022-29901", "Vulnerable", "safe"),
    ],
)
def test_a_cve_is_answered_from_its_own_field(machine, word, text, expected):
    [name] = Catalogue().find_vulnerabilities(word)
    assert answer(word, facts_of(machine, **{name: text})) == expected


@pytest.mark.parametrize(
    ("part", "release", "later_file", "expected"),
    [
        ("0xd0c", "5.10.0", None, "unknown"),
        ("0xd03", "5.10.0", None, "safe"),
        ("0xd8e", "5.10.0", None, "unknown"),
        ("0xd8e", "5.10.0", "Not affected", "safe"),
        ("0xd8e", "6.12.0", None, "safe"),
    ],
)
def test_silence_on_bhb_is_safe_only_from_a_kernel_or_core_that_can_vouch(part, release, later_file, expected):
    files = host_files("graviton", "", release, spectre_v2="Not affected", retbleed=later_file)
    files["/proc/cpuinfo"] = files["/proc/cpuinfo"].replace("0xd0c", part)
    assert answer(BHB, gather(files)[0]) == expected


def test_a_host_without_facts_is_unknown_for_every_cve():
    assert {answer(cve, {}) for flaw in Catalogue().vulnerabilities.values() for cve in flaw.cves} == {"unknown"}


def test_a_state_that_an_earlier_version_stored_is_not_trusted():
    facts = facts_of("zen 2")
    facts["vulnerabilities"]["spectre_v2"].update(state="mitigated", text="Mitigation: Full AMD retpoline")
    assert answer(BTI, facts) == "exposed"
