# SPDX-License-Identifier: GPL-3.0-or-later
"""One digest over several runs, each from a folder that knows nothing of the others."""

import itertools
import json
import re

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.enforce.digest import digest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.bridge import awx
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.run import Run

from tests.simulation.fleet import hooks
from tests.simulation.in_process import Killed, QuickFleet
from tests.support import boot_trees

POLICY = {"rules": [{"name": "isolation", "parameters": ["pti=on"]}]}
APPROVAL = "var/lib/specfleet/approval.json"


class Rollout:
    def __init__(self, folder, names, previewed=None):
        self.fleet, self._hooks, self._numbers = QuickFleet(folder, *names), hooks(folder), itertools.count()
        self.preview = self.fleet.run("enforce", "previews/1", limit=previewed, check=True, policy=POLICY).succeeded()
        self.digest = re.search(r"mitigation_digest=(\w+)", self.preview.output)[1]

    def window(self, hosts=None, folder=None, **variables):
        """It ends, as by a deadline, once so many hosts are done."""
        folder, done = folder or f"controller{next(self._numbers)}/run", []

        def undrain(name, _):
            done.append(name)
            if len(done) == hosts:
                (self.fleet.folder / folder / "STOP").write_text("The window is over.")

        self.fleet.failing_hooks["undrain"] = undrain
        given = {"policy": POLICY, "reboot_ok": True, "digest": self.digest} | self._hooks
        return self.fleet.run("enforce", folder, **given | variables)

    def reboots(self):
        return sorted(len(host.boots) for host in self.fleet.values())

    def waiting(self):
        return [name for name, host in self.fleet.items() if not host.boots]


def test_a_digest_of_an_earlier_release_still_holds():
    change = {"before": "quiet", "after": "quiet pti=on", "write": True, "reboot": True, "activates": []}
    assert digest({"b": change, "a": change}) == "db2193629d2feecfbbe8"


def test_three_windows_share_one_digest_and_one_canary(tmp_path):
    rollout = Rollout(tmp_path, "abcde")
    assert all(len(host.calls) == 1 and not (host.root / APPROVAL).exists() for host in rollout.fleet.values())

    rollout.window(1).succeeded()
    assert rollout.reboots() == [0, 0, 0, 0, 3]
    assert rollout.window(check=True).succeeded().says(f"mitigation_digest={rollout.digest}")
    rollout.window(2, limit=rollout.waiting(), soak_seconds=300).succeeded()
    rollout.window().succeeded()

    assert rollout.reboots() == [2, 2, 2, 2, 3] and rollout.fleet.waited < 300
    calls = [len(host.calls) for host in rollout.fleet.values()]
    rollout.window().succeeded()
    assert [len(host.calls) - 1 for host in rollout.fleet.values()] == calls


def test_hosts_that_are_unreachable_or_gone_hold_up_no_other(tmp_path):
    rollout = Rollout(tmp_path, "abcd")
    rollout.window(1).succeeded()
    down, retired, other = rollout.waiting()
    rollout.fleet[down].inject(down=True)

    rollout.window(limit=[name for name in rollout.fleet if name != retired]).failed()

    assert rollout.waiting() == [down, retired] and "pti=on" in rollout.fleet[other].line
    rollout.fleet[down].inject()
    rollout.window(limit=[down]).succeeded()
    assert rollout.reboots() == [0, 2, 2, 3]


@pytest.mark.parametrize("source", ["folder", "artifacts"])
def test_nor_in_the_first_run_if_the_preview_can_be_found(tmp_path, source):
    rollout = Rollout(tmp_path, "abc")
    rollout.fleet["a"].inject(down=True)
    boot_trees.write(tmp_path, "previews/0/records/run.jsonl", '{"format": 1}\n')
    assert rollout.window().failed().says("the preview's folder") and rollout.reboots() == [0, 0, 0]

    packed = awx.pack(Run("1", "1", "enforce", str(rollout.preview.folder), "", "", None, False))
    artifacts = {name.removeprefix("mitigation_"): text for name, text in packed.items()}
    rollout.window(**artifacts if source == "artifacts" else {"folder": "previews/2"}).failed()

    assert rollout.waiting() == ["a"]
    rollout.fleet["a"].inject()
    rollout.window(limit=["a", "b"]).succeeded()
    assert rollout.reboots() == [2, 2, 3]


def test_a_host_that_the_first_run_refuses_keeps_its_part_all_the_same(tmp_path):
    rollout = Rollout(tmp_path, "ab")
    loaded = boot_trees.write(rollout.fleet["b"].root, "sys/kernel/kexec_loaded", "1\n")
    assert rollout.window(folder="previews/2").failed().says("A kexec image is loaded")
    loaded.unlink()

    rollout.window(limit=["b"]).succeeded()

    assert rollout.reboots() == [2, 3]


def test_a_new_host_or_another_change_is_refused_by_name(tmp_path):
    rollout = Rollout(tmp_path, "abcn", previewed=list("abc"))
    rollout.window(1, limit=list("abc")).succeeded()
    edited, other, __ = rollout.waiting()
    menu = rollout.fleet[edited].root / "boot/grub/grub.cfg"
    menu.write_text(menu.read_text().replace(" quiet", " quiet audit=1"))

    done = rollout.window().failed()

    assert done.says("no change for n.") and done.says(f"another change for {edited}.")
    assert rollout.reboots() == [0, 0, 0, 3]
    wider = {"rules": [{"name": "isolation", "parameters": ["pti=on", "nosmt"]}]}
    assert rollout.window(limit=[other], policy=wider).failed().says(f"another change for {other}.")
    rollout.window(limit=[other]).succeeded()


@pytest.mark.parametrize("state", ["previewed", "elsewhere", "begun", "staged"])
def test_a_policy_that_drops_an_approved_change_fails_the_run(tmp_path, state):
    rollout = Rollout(tmp_path, "ab")
    if state in ("begun", "staged"):
        rollout.window(1, reboot_ok=state == "begun", stage=True).succeeded()
    waiting = rollout.waiting()
    lax = {"rules": [{"name": "anything"}]}

    done = rollout.window(folder="previews/2" if state == "previewed" else None, limit=waiting, policy=lax).failed()

    dropped = f"approves a change on {', '.join(waiting)} that has not been made"
    assert done.says("none knows the approved digest" if state == "elsewhere" else dropped)
    assert rollout.waiting() == waiting


def test_a_host_cannot_approve_a_change_for_another(tmp_path):
    rollout = Rollout(tmp_path, "abn", previewed=list("ab"))
    rollout.window(1, limit=list("ab")).succeeded()
    file = rollout.fleet["a"].root / APPROVAL
    stored = json.loads(file.read_text())
    stored["changes"]["n"] = stored["changes"]["a"]
    file.write_text(json.dumps(stored))

    assert rollout.window().failed().says("no change for n.")


def test_the_reboot_that_staging_leaves_is_part_of_the_approval(tmp_path):
    rollout = Rollout(tmp_path, "ab")
    rollout.window(reboot_ok=False, stage=True).succeeded()

    rollout.window().succeeded()

    assert rollout.reboots() == [1, 1] and "pti=on" in rollout.fleet["a"].line


def test_a_canary_counts_although_the_run_is_killed_after_it(tmp_path):
    rollout = Rollout(tmp_path, "ab")
    execute = rollout.fleet.execute

    def killed_at_the_second_host(name, module, arguments):
        if arguments.get("step") == "look" and rollout.waiting() == [name]:
            raise Killed
        return execute(name, module, arguments)

    rollout.fleet.execute = killed_at_the_second_host
    assert rollout.window().status == -9
    rollout.fleet.execute = execute

    rollout.window().succeeded()
    assert rollout.reboots() == [2, 3]


def test_a_canary_whose_soak_was_cut_short_has_not_passed(tmp_path):
    rollout = Rollout(tmp_path, "abc")
    rollout.window(1, soak_seconds=60).succeeded()

    rollout.window(soak_seconds=60).succeeded()

    assert rollout.reboots() == [2, 3, 3]


@pytest.mark.parametrize("cause", ["failure", "rollback"])
def test_a_change_that_went_wrong_since_gets_a_canary_again(tmp_path, cause):
    rollout = Rollout(tmp_path, "abc")
    rollout.window(1).succeeded()
    if cause == "failure":
        rollout.fleet.failing_hooks["health"] = lambda _, boot: boot["purpose"] == "candidate"
        rollout.window().failed()
        del rollout.fleet.failing_hooks["health"]
    else:
        rollout.fleet.run("rollback", reboot_ok=True).succeeded()

    done = rollout.window().succeeded()

    assert [one["purpose"] for one in done.records(kind="arrived")].count("proof") == 1
