# SPDX-License-Identifier: GPL-3.0-or-later
"""What the audit says of each ordinary install is what the other playbooks then do with it."""

import os

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._host import Host
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial.readiness import readiness

from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees, proxmox_trees
from tests.support.boot_actions import facts_of
from tests.support.installs import INSTALLS

HOSTS = INSTALLS | {"proxmox_zfs_grub": proxmox_trees.boot_tool_grub}
BY_KEXEC = ("debian_raid1", "coreos", "proxmox_zfs_grub")
POLICY = {"rules": [{"name": "everywhere", "forbid": ["mitigations=off"]}]}
UNMITIGATED = f"{boot_trees.LINE} mitigations=off"


@pytest.mark.parametrize("name", HOSTS)
def test_an_install_is_measured_and_left_as_it_was(tmp_path, name):
    fleet = QuickFleet(tmp_path, name, stack=HOSTS[name])
    before = fleet[name].files()
    method = fleet.run("audit", "audit").succeeded().report["hosts"][name]["readiness"]["tried_by"]
    assert method == ("kexec" if name in BY_KEXEC else "loader")

    report = fleet.run("ab", reboot_ok=True, boot_method=method, boots_per_profile=2).succeeded().report
    assert (report["hosts"][name]["status"], report["hosts"][name]["restored"]) == ("measured", True)
    assert report["comparisons"][0]["change_percent"] == pytest.approx(30, abs=1)
    assert fleet[name].files() == before


@pytest.mark.parametrize("name", [name for name in HOSTS if name != "coreos"])
def test_an_install_is_tried_enforced_and_rolled_back(tmp_path, name):
    fleet = QuickFleet(tmp_path, name, stack=HOSTS[name], line=UNMITIGATED)
    host, old_line = fleet[name], fleet[name].line
    options = {"reboot_ok": True} | ({"boot_method": "kexec"} if name in BY_KEXEC else {})
    fleet.run("enforce", policy=POLICY, **options).succeeded()
    assert "specfleet.trial" in host.boots[-2] and "mitigations=off" not in host.boots[-2]
    assert host.line == old_line.replace(" mitigations=off", "")
    fleet.run("rollback", "back", **options).succeeded()
    assert host.line == old_line


def test_the_audit_counts_readiness_and_names_those_that_enforcement_would_refuse(tmp_path):
    stacks = {"web": "debian", "old": "debian_raid1", "pve": "proxmox_lvm", "node": "coreos", "stuck": "debian_raid1"}
    fleet = QuickFleet(tmp_path, *stacks, stack={name: HOSTS[one] for name, one in stacks.items()}, line=UNMITIGATED)
    boot_trees.write(fleet["pve"].root, "proc/4711/comm", "kvm\n")
    boot_trees.write(fleet["stuck"].root, "proc/sys/kernel/kexec_load_disabled", "1\n")

    done = fleet.run("audit", policy=POLICY).failed()
    found = {name: host["readiness"] for name, host in done.report["hosts"].items()}
    assert {name: one["status"] for name, one in found.items()} == dict(
        zip(stacks, ("ready", "needs_kexec", "needs_drain", "measure_only", "blocked"), strict=True)
    )
    assert "rpm-ostree kargs" in found["node"]["obstacles"][0]
    assert ["RAID" in one for one in found["stuck"]["obstacles"]] == [True, False]
    assert done.says("1 ready, 1 needs kexec, 1 needs drain, 1 measure only, 1 blocked.")
    assert done.says("would refuse 4 hosts that break the policy: node, old, pve and stuck.")
    assert done.says("needs kexec (old): It can be tried by kexec")
    assert 'readiness_hosts{status="blocked"} 1\n' in (done.folder / "metrics.prom").read_text()

    preview = fleet.run("enforce", "preview", policy=POLICY).report["hosts"]
    assert {name for name, host in preview.items() if "mitigation_reboot_ok" in host["reason"]} == {"web"}
    waived = fleet.run("audit", "waived", waive="virtual_machines", boot_method="kexec").succeeded().report
    assert [waived["hosts"][name]["readiness"]["status"] for name in ("pve", "old")] == ["ready", "ready"]


def test_without_root_readiness_is_unknown(tmp_path, monkeypatch):
    boot = facts_of(boot_trees.debian_grub(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    found = readiness(Host(), boot, "auto", [], "loader")
    assert (found["status"], found["tried_by"], "--become" in found["obstacles"][0]) == ("unknown", None, True)
