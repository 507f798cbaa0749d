# SPDX-License-Identifier: GPL-3.0-or-later
"""Advisories, the draft and a compliance policy, on a real kernel that takes its guest for a Zen 2 server."""

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import SHORT, comparison
from tests.support import playbooks


@pytest.fixture(scope="module")
def guests():
    with lab(Spec("rome", cpu="EPYC-Rome,ucode-rev=0x8301055", metal=True)) as started:
        yield started


def test_the_kernel_works_round_old_microcode_and_the_draft_holds_the_host_to_that(guests, tmp_path):
    asked = {"cve": "zenbleed,entrysign,reptar", "draft_policy": True}

    report = playbooks.run("audit", guests.inventory, tmp_path / "audit", "--become", **asked).succeeded().report

    assert [(cve["exposed"], cve["safe"]) for cve in report["cves"]] == [([], ["rome"]), (["rome"], []), ([], ["rome"])]
    assert report["hosts"]["rome"]["missing_fixes"] == ["entrysign", "zenbleed"]
    draft, boot = tmp_path / "audit/draft-policy.yml", guests["rome"].boot_id()
    assert "zenbleed: mitigated" in " ".join(draft.read_text().split())
    done = playbooks.run("enforce", guests.inventory, tmp_path / "enforce", policy=draft, reboot_ok=True).succeeded()
    assert done.report["hosts"]["rome"]["policy"] == "compliant" and guests["rome"].boot_id() == boot


def test_the_stig_makes_an_immune_cpu_pay_for_isolation(guests, tmp_path):
    settings = SHORT | {"study": "compliance", "policy": "stig", "boots_per_profile": 1}

    done = playbooks.run("ab", guests.inventory, tmp_path, **settings).succeeded()

    isolation = {boot["profile"]: boot["state"]["pti"] for boot in done.records(kind="boot")}
    assert isolation == {"current": "off", "compliant": "on"}
    assert comparison(done.report, "rome", "compliant", "syscall")["change_percent"] < -20
    assert "pti=on" not in guests["rome"].cmdline()
