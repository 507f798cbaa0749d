# SPDX-License-Identifier: GPL-3.0-or-later
"""What the collection says about a real kernel, against that kernel and against another checker."""

import json

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import play
from tests.support import playbooks

VERIFY = """
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - specfleet.mitigations.kernel_cmdline:
        parameters: &parameters [retbleed=stuff, mds=off, gather_data_sampling=off]
    - ansible.builtin.reboot:
    - specfleet.mitigations.mitigation_verify:
        parameters: *parameters
      register: verified
      failed_when: false
    - ansible.builtin.copy:
        content: "{{ verified.checks | to_json }}"
        dest: "{{ playbook_dir }}/checks.json"
      delegate_to: localhost
      become: false
"""

# Debian 12's checker also wants IBPB, which the emulated CPU lacks; and no status file reports Spectre v3a.
DIFFERENCES = {"CVE-2017-5715", "CVE-2018-3640"}


@pytest.fixture(scope="module")
def guests():
    with lab(Spec("skylake", tools=True)) as started:
        yield started


def test_the_audit_agrees_with_spectre_meltdown_checker(guests, tmp_path):
    done = playbooks.run("audit", guests.inventory, tmp_path).succeeded()
    ours = done.records(kind="facts")[0]["facts"]["vulnerabilities"]
    # Given objdump, it disassembles the emulated kernel for a quarter of an hour, and then trusts the status file.
    guests["skylake"].run("rm /usr/bin/objdump")
    printed = guests["skylake"].run("spectre-meltdown-checker --batch json", check=False, timeout=1200)
    theirs = {finding["CVE"]: finding["VULNERABLE"] for finding in json.loads(printed)}

    exposed = {
        cve: flaw["state"] not in ("mitigated", "not_affected") for flaw in ours.values() for cve in flaw["cves"]
    }
    assert len(theirs.keys() & exposed.keys()) >= 14
    assert {cve for cve in theirs if exposed.get(cve) != theirs[cve]} == DIFFERENCES, printed


def test_each_parameter_is_effective_or_has_its_reason(guests, tmp_path):
    play(guests, tmp_path, VERIFY).succeeded()

    stuff, mds, gds = json.loads((tmp_path / "checks.json").read_text())
    assert (stuff["result"], mds["result"], gds["result"]) == ("effective", "ineffective", "ineffective")
    assert "Stuffing" in stuff["reason"]
    assert "mmio_stale_data" in mds["reason"]
    assert "guest" in gds["reason"]
