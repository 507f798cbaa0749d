# SPDX-License-Identifier: GPL-3.0-or-later
"""What the collection says about a real kernel, against that kernel and against another checker."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.debian import download_from_testing
from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import play
from tests.support import playbooks

VERIFY = """
- hosts: skylake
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

INSTALL_CHECKER = """
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - ansible.builtin.copy:
        src: "{{ lookup('fileglob', 'packages/*.deb') }}"
        dest: /root/checker.deb
    # Given objdump, it disassembles the emulated kernel for a quarter of an hour, and then trusts the status file.
    - ansible.builtin.shell: dpkg --install /root/checker.deb && rm /usr/bin/objdump
"""
CHECKERS_WORDS = {True: "exposed", False: "safe", None: "unknown"}


@pytest.fixture(scope="module")
def guests():
    with lab(Spec("skylake", tools=True), Spec("zen2", cpu="EPYC-Rome", tools=True)) as started:
        yield started


def checkers_answers(guest):
    printed = guest.run("spectre-meltdown-checker --batch json-terse", check=False, timeout=1200)
    # Its checks that have no CVE get made-up ids.
    findings = [one for one in json.loads(printed) if not one["CVE"].startswith("CVE-000")]
    return {one["CVE"]: CHECKERS_WORDS[one["VULNERABLE"]] for one in findings}


def documented_answers():
    """For each CVE, the cells of the two guests."""
    page = (playbooks.ROOT / "docs/advisories.md").read_text().replace("**", "")
    rows = re.findall(r"^\| (\d{4}-\d+) \| [a-z /]+ \| ([a-z /]+) \| ([a-z /]+) \|$", page, re.MULTILINE)
    return {f"CVE-{number}": cells for number, *cells in rows}


def test_the_audit_differs_from_spectre_meltdown_checker_only_where_the_manual_says(guests, tmp_path):
    download_from_testing("spectre-meltdown-checker", tmp_path / "packages")
    play(guests, tmp_path, INSTALL_CHECKER).succeeded()
    with ThreadPoolExecutor() as both:
        theirs = dict(zip(guests, both.map(checkers_answers, guests.values()), strict=True))

    done = playbooks.run("audit", guests.inventory, tmp_path / "audit", "--become", cve=",".join(theirs["skylake"]))

    def cell(cve, host):
        (ours,) = (answer for answer in CHECKERS_WORDS.values() if host in cve[answer])
        return ours if ours == theirs[host][cve["id"]] else f"{ours} / {theirs[host][cve['id']]}"

    found = {cve["id"]: [cell(cve, host) for host in guests] for cve in done.succeeded().report["cves"]}
    assert len(found) >= 32 and found == documented_answers()


def test_each_parameter_is_effective_or_has_its_reason(guests, tmp_path):
    play(guests, tmp_path, VERIFY).succeeded()

    stuff, mds, gds = json.loads((tmp_path / "checks.json").read_text())
    assert (stuff["result"], mds["result"], gds["result"]) == ("effective", "ineffective", "ineffective")
    assert "Stuffing" in stuff["reason"]
    assert "mmio_stale_data" in mds["reason"]
    assert "guest" in gds["reason"]
