# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_enforce.yml and mitigation_rollback.yml through the real ansible-playbook, on simulated hosts."""

import json
import re

from tests.simulation.fleet import Fleet, hook_calls, hooks
from tests.support import boot_trees, playbooks

OFF = "quiet mitigations=off console=ttyS0"
POLICY = {"rules": [{"name": "everywhere", "forbid": ["mitigations=off"], "require": {"meltdown": "mitigated"}}]}
STUFFING = {"rules": [{"name": "stuffing", "parameters": ["retbleed=stuff"]}]}


def state(fleet):
    return {name: (len(host.boots), host.files()) for name, host in fleet.items()}


def test_a_host_is_found_previewed_fixed_left_alone_rolled_back_and_held(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", "c", stack={"a": "el9", "b": "systemd_boot", "c": "el9"}, line=OFF)
    before, lines = state(fleet), {name: host.line for name, host in fleet.items()}

    audit = fleet.run("audit", folder="audit", policy=POLICY).failed()
    assert audit.says("breaks the policy") and set(audit.report["hosts"]) == set(fleet)
    preview = fleet.run("enforce", "--check", "--diff", folder="preview", policy=POLICY, reboot_ok=True).succeeded()
    assert re.search(r"(?m)^-.*mitigations=off.*\n\+.*quiet console=ttyS0", preview.output)
    digest = re.search(r"Digest: (\w+)", preview.output)[1]
    more = {"rules": [{"name": "other", "forbid": ["mitigations=off"], "parameters": ["tsx=off"]}]}
    assert fleet.run("enforce", folder="other", policy=more, digest=digest, reboot_ok=True).failed().says(digest)
    assert state(fleet) == before

    fixed = fleet.run("enforce", policy=POLICY, reboot_ok=True, digest=digest, soak_seconds=1, **hooks(tmp_path))
    fixed.succeeded()
    assert {name: host.line for name, host in fleet.items()} == {
        name: line.replace(" mitigations=off", "") for name, line in lines.items()
    }
    boots = ["health candidate", "health adopt", "undrain"]
    canary = ["drain", "health proof", *boots, "health soak"]
    assert sorted(hook_calls(fixed, name) for name in fleet) == [["drain", *boots], canary, canary]

    after = state(fleet)
    assert (
        fleet.run("enforce", folder="again", policy=POLICY, reboot_ok=True).succeeded().output.count("changed=0") == 3
    )
    assert state(fleet) == after

    fleet.run("rollback", folder="rollback", reboot_ok=True, serial=2).succeeded()
    assert {name: host.line for name, host in fleet.items()} == lines
    after = state(fleet)
    assert (
        fleet.run("enforce", folder="held", policy=POLICY, reboot_ok=True).succeeded().says("mitigation_release_hold")
    )
    assert state(fleet) == after

    fleet.run("enforce", "--limit", "b", folder="released", policy=POLICY, stage=True, release_hold=True).succeeded()
    assert "mitigations=off" in fleet["b"].line and "mitigations=off" not in boot_trees.boot(fleet["b"].root)


def test_a_change_that_fails_after_it_was_adopted_is_taken_back_and_stops_the_rollout(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", line=OFF)
    before, line = state(fleet), fleet["a"].line
    failing = {"health": "mitigation_boot.purpose == 'adopt'"}

    done = fleet.run("enforce", policy=POLICY, reboot_ok=True, serial=2, **hooks(tmp_path, failing)).failed()

    assert sorted(len(host.boots) for host in fleet.values()) == [0, 4]
    assert [host.line for host in fleet.values()] == [line, line]
    assert {name: host.files() for name, host in fleet.items()} == {name: files for name, (_, files) in before.items()}
    assert [record["result"] for record in done.records(kind="change")].count("reverted") == 1


def test_a_line_that_does_not_take_effect_is_never_made_the_default(tmp_path):
    fleet = Fleet(tmp_path, "a")
    fleet["a"].inject(ignores="retbleed=stuff")
    files = fleet["a"].files()

    assert fleet.run("enforce", policy=STUFFING, reboot_ok=True).failed().says("retbleed=stuff is ineffective")
    assert fleet["a"].files() == files and "retbleed" not in fleet["a"].line


def test_a_host_without_one_shots_needs_an_opt_in_and_protection_goes_only_when_told(tmp_path):
    fleet = Fleet(tmp_path, "a", stack="el9")
    config = fleet["a"].root / "boot/grub2/grub.cfg"
    config.write_text(config.read_text().replace("save_env next_entry", ""))
    line = fleet["a"].line

    assert fleet.run("enforce", policy=STUFFING, reboot_ok=True).failed().says("mitigation_without_trial")
    assert not fleet["a"].boots
    fleet.run("enforce", policy=STUFFING, reboot_ok=True, without_trial=True).succeeded()
    assert fleet["a"].boots == [f"{line} retbleed=stuff"]
    fleet.run("enforce", policy=POLICY, reboot_ok=True, without_trial=True).succeeded()
    assert len(fleet["a"].boots) == 1
    forbidding = {"rules": [{"name": "plain", "forbid": ["retbleed=stuff"]}]}
    fleet.run("enforce", policy=forbidding, reboot_ok=True, without_trial=True).succeeded()
    assert fleet["a"].line == line


def test_what_parameters_cannot_fix_fails_the_host_without_a_reboot(tmp_path):
    fleet = Fleet(tmp_path, "a")
    policy = {
        "rules": [{"name": "mds", "require": {"mds": "mitigated"}}, {"name": "idle", "groups": "kvm", "smt": False}]
    }

    done = fleet.run("enforce", policy=policy, reboot_ok=True).failed()

    assert done.says("not_fixable") and not fleet["a"].boots
    assert re.search(r"WARNING.*idle", done.output)


def test_a_recommended_fragment_is_enforced_unchanged(tmp_path):
    fleet = Fleet(tmp_path, "a")
    permissive = {"rules": [{"name": "trusted", "require": {"l1tf": "mitigated"}}]}
    fleet.run("ab", policy=permissive, reboot_ok=True, boots_per_profile=3).succeeded()

    fleet.run("enforce", folder="enforce", policy=tmp_path / "run/recommended-policy.yml", reboot_ok=True).succeeded()

    assert "mitigations=off" in fleet["a"].line.split() and "specfleet" not in fleet["a"].line


def test_an_interrupted_enforcement_stops_the_next_until_the_host_is_restored(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", line=OFF)
    with fleet.start("enforce", policy=POLICY, reboot_ok=True) as running:
        running.wait_until(lambda: any(len(host.boots) == 3 for host in fleet.values()))

    assert fleet.run("enforce", folder="again", policy=POLICY, reboot_ok=True).failed().says("mitigation_restore.yml")
    assert sorted(len(host.boots) for host in fleet.values()) == [0, 3]


def test_it_can_be_imported_twice_into_one_playbook(tmp_path):
    fleet = Fleet(tmp_path, "a", line=OFF)
    twice = [{"ansible.builtin.import_playbook": str(playbooks.ROOT / "playbooks/mitigation_enforce.yml")}] * 2
    site = boot_trees.write(tmp_path, "site.yml", json.dumps(twice))
    (tmp_path / "collections").symlink_to(playbooks.ROOT / "collections")

    done = fleet.run(site, policy=POLICY, stage=True).succeeded()

    assert done.output.count("PLAY [Report]") == 2 and "mitigations=off" not in boot_trees.boot(fleet["a"].root)
