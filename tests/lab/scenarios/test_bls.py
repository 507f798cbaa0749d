# SPDX-License-Identifier: GPL-3.0-or-later
"""What is particular to Boot Loader Specification entries. test_installs.py takes this guest through the usual runs."""

import json

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import left_behind, play
from tests.support import playbooks

TUNED_LOG = "/var/log/tuned/tuned.log"
TASK = "- hosts: all\n  become: true\n  gather_facts: false\n  tasks:\n    - specfleet.mitigations.%s\n"
SAVE = """\
    - ansible.builtin.copy: {content: '{{ ansible_facts.bootloader | to_json }}', dest: '%s'}
      delegate_to: localhost
      become: false
"""
# The entries take their line from grubenv, as on EL8, and grub.cfg leaves custom.cfg out, as Image Builder's does.
AS_AN_EL8_IMAGE = """
set -e
sed -i 's/^VERSION_ID=.*/VERSION_ID="8"/' /etc/os-release
grub2-editenv - set "kernelopts=$(cat /etc/kernel/cmdline)"
sed -i "s|$(cat /etc/kernel/cmdline)|\\$kernelopts|" /boot/loader/entries/*.conf
rm /etc/kernel/cmdline
sed -i '/BEGIN .*41_custom/,$d' /boot/grub2/grub.cfg
"""
# Entries that sort first for Red Hat and for GRUB 2.14, and a saved id that only Red Hat takes for one.
RIVAL_DEFAULTS = """
set -e
cd /boot/loader/entries
model=$(ls ./*-amd64.conf)
for name in b-7-1 b-6-1-1-1 9a-1-1; do sed "/^options/s/$/ lab.entry=$name/" "$model" >$name.conf; done
grub2-editenv - set saved_entry=9a-1-1
"""


@pytest.fixture
def guests():
    with lab(Spec("bls", flavour="bls")) as started:
        # tuned rewrites grub.cfg and grubenv as it starts.
        log = started["bls"].run(f"until grep -qs 'static tuning' {TUNED_LOG}; do sleep 1; done; cat {TUNED_LOG}")
        assert "installing additional boot command line parameters" in log
        yield started


def boot_facts(guests, folder):
    play(guests, folder, TASK % "bootloader_facts:" + SAVE % (folder / "facts.json")).succeeded()
    return json.loads((folder / "facts.json").read_text())


def parameters(guest):
    return guest.cmdline().split()[1:]


def test_the_entries_are_read_as_grub_reads_them_and_a_change_survives_a_power_cut(guests, tmp_path):
    guest = guests["bls"]
    facts = boot_facts(guests, tmp_path)
    assert facts["stack"] == "grub-bls"
    assert facts["lines"]["default"].split() == facts["lines"]["template"].split() == parameters(guest)
    assert "skew_tick=1" in parameters(guest)
    assert play(guests, tmp_path, TASK % "kernel_cmdline: {parameters: [skew_tick=0]}").failed().says("tuned owns")

    guest.run(RIVAL_DEFAULTS)
    expected = [*boot_facts(guests, tmp_path)["lines"]["default"].split(), "pti=off"]
    # Or the periodic write-back, of the kernel and of XFS, could do the module's work for it.
    guest.run("echo 0 >/proc/sys/vm/dirty_writeback_centisecs; echo 720000 >/proc/sys/fs/xfs/xfssyncd_centisecs")
    play(guests, tmp_path, TASK % "kernel_cmdline: {parameters: [pti=off]}").succeeded()
    guest.power_cycle()
    guest.wait_for_ssh()

    assert "lab.entry=b-7-1" in expected
    assert sorted(parameters(guest)) == sorted(expected)


def test_enforcement_tries_an_entry_file_and_then_changes_kernelopts(guests, tmp_path):
    guest = guests["bls"]
    guest.run(AS_AN_EL8_IMAGE)
    before = parameters(guest)
    policy = {"rules": [{"name": "stuffing", "parameters": ["retbleed=stuff"]}]}

    done = playbooks.run("enforce", guests.inventory, tmp_path, policy=policy, reboot_ok=True).succeeded()

    assert "candidate" in [record["purpose"] for record in done.records(kind="arrived")]
    assert sorted(parameters(guest)) == sorted([*before, "retbleed=stuff"])
    assert "retbleed=stuff" in guest.run("grub2-editenv - list")
    assert not guest.run("grep -l retbleed /boot/loader/entries/* /etc/kernel/cmdline", check=False)
    assert not [path for path in left_behind(guest) if path.startswith("/boot")]
