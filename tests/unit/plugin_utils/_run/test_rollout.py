# SPDX-License-Identifier: GPL-3.0-or-later
"""A rollout in change windows: the deadline, refused drains, chosen canaries, and the plan for the ticket."""

import datetime
import re
import shlex
import time

import pytest
from ansible.parsing.splitter import parse_kv
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import values

from tests.simulation.fleet import hooks
from tests.simulation.in_process import QuickFleet
from tests.simulation.racks import ENFORCE, MEASURE, RackedFleet
from tests.support import boot_trees

PREVIEW = {"policy": ENFORCE["policy"], "check": True}


def unracked(folder, names, **more):
    return RackedFleet(folder, **dict.fromkeys(names), **more)


def boots(fleet):
    return [len(host.boots) for host in fleet.values()]


def refusing(fleet, names, times=99):
    fleet.failing_hooks["drain"] = lambda name, __: name in names and fleet.hook_calls[name].count("drain") <= times
    return fleet


def plan_of(done):
    return (done.folder / "plan.md").read_text()


def test_twelve_hosts_in_three_racks_take_three_windows_under_one_digest(tmp_path):
    fleet = RackedFleet(tmp_path, **{name: f"rack-{number // 4}" for number, name in enumerate("abcdefghijkl")})
    fleet.reboot_seconds = 480
    window = {"serial": 3, "deadline": "40m", "reboot_seconds": 480, "soak_seconds": 300, **hooks(tmp_path)}
    preview = fleet.run("enforce", folder="preview/run", **PREVIEW, **window).succeeded()
    digest = re.search(r"mitigation_digest=(\w+)$", preview.output)[1]
    assert "| Windows | 3 of 40 min" in plan_of(preview)

    left = []
    for number in range(3):
        opened = time.time() + fleet.waited
        done = fleet.run("enforce", folder=f"controller-{number}/run", digest=digest, **ENFORCE, **window).succeeded()
        assert fleet.last_return < opened + 40 * 60
        left += re.findall(r"Left to do: (\d+) hosts", done.output)
        advice = f"deadline, and run the same command again, with mitigation_digest={digest} as before"
        assert done.output.endswith(advice) == (number < 2)
        fleet.wait(86400)

    assert left == ["11", "5"] and fleet.changed() == "abcdefghijkl" and sorted(boots(fleet)) == [2] * 11 + [3]
    assert [fleet.most_out(rack) for rack in ("abcd", "efgh", "ijkl")] == [1, 1, 1] and fleet.most_out(fleet) == 3


@pytest.mark.parametrize(
    ("assumed", "real", "changed"),
    [
        pytest.param(1300, 60, 0, id="not even the canary fits"),
        pytest.param(60, 600, 2, id="reboots are slower than assumed"),
        pytest.param(1100, 60, 4, id="reboots are quicker than assumed"),
    ],
)
def test_a_host_starts_only_if_it_can_be_back_by_the_deadline(tmp_path, assumed, real, changed):
    fleet = unracked(tmp_path, "abcd")
    fleet.reboot_seconds = real

    done = fleet.run("enforce", deadline="1h", reboot_seconds=assumed, **ENFORCE).succeeded()

    assert len(fleet.changed()) == changed and fleet.waited < 3600
    assert done.says("It could not be back in service by the deadline") == (changed < 4)
    assert ("## Left to do" in plan_of(done)) == (changed < 4)


def test_a_slow_drain_counts_too(tmp_path):
    fleet = unracked(tmp_path, "abc")
    fleet.failing_hooks["drain"] = lambda *__: fleet.wait(1500)

    fleet.run("enforce", deadline="1h", reboot_seconds=60, **ENFORCE, **hooks(tmp_path)).succeeded()

    assert len(fleet.changed()) == 2


def test_a_batch_is_cut_to_the_hosts_that_the_forks_can_reboot_in_time(tmp_path):
    fleet = unracked(tmp_path, "abc")

    fleet.run(
        "enforce", deadline="1h", reboot_seconds=900, canaries="*", serial=3, forks=2, **ENFORCE, **hooks(tmp_path)
    )

    assert fleet.most_out("abc") == 2


def test_an_experiment_counts_its_workloads_and_can_be_resumed_from_its_hosts(tmp_path):
    fleet = unracked(tmp_path, "ab")
    long = MEASURE | {"settle_seconds": 1000, "reboot_seconds": 10}

    done = fleet.run("ab", deadline="1h", **long).succeeded()

    assert boots(fleet) == [4, 0] and done.output.endswith(f"-e mitigation_output_dir={done.folder}")
    resumed = fleet.run("ab", folder="elsewhere", resume=done.records(kind="run")[0]["run"], **long).succeeded()
    assert boots(fleet) == [4, 4] and resumed.report["statuses"]["measured"] == 2


@pytest.mark.parametrize(("now", "typed"), [(6, "05:30"), (6, "06:00"), (11, "05:00"), (1, "23:30")])
def test_a_time_of_day_that_has_just_passed_is_not_tomorrows(now, typed):
    with pytest.raises(MitigationError, match=f"{typed} passed within the last 6 hours.*'2027-01-1[01] {typed}'"):
        values.deadline(typed, datetime.datetime(2027, 1, 10, now).timestamp())


def test_one_that_passed_longer_ago_is():
    now = datetime.datetime(2027, 1, 10, 12).timestamp()
    assert values.deadline("05:30", now) == now + 17.5 * 3600


@pytest.mark.parametrize(("verb", "variables"), [("enforce", ENFORCE | {"canaries": "b"}), ("ab", MEASURE)])
def test_a_refused_drain_is_tried_again_at_the_end(tmp_path, verb, variables):
    fleet = refusing(unracked(tmp_path, "abc"), "a", times=1)

    done = fleet.run(verb, **variables, **hooks(tmp_path)).succeeded()

    assert fleet.drained_in_order[-2:] == ["c", "a"] and fleet.hook_calls["a"][:3] == ["drain", "undrain", "drain"]
    assert all(boots(fleet)) and not done.says("Left to do") and not done.report["hosts"]["a"]["reason"]


def test_a_host_that_refuses_twice_is_left_as_it_was_and_named(tmp_path):
    fleet = refusing(unracked(tmp_path, "ab"), "a")
    files = fleet["a"].files()

    done = fleet.run("enforce", **ENFORCE, **hooks(tmp_path)).succeeded()

    assert fleet.hook_calls["a"] == ["drain", "undrain"] * 2 and fleet["a"].files() == files and fleet.changed() == "b"
    assert done.report["hosts"]["a"]["status"] == "skipped" and done.records("a", "change")[-1]["result"] == "planned"
    assert re.search(r"Left to do: 1 host.*\n  a: Passed over.*drain says no", done.output)
    assert re.search(r"\| a \| Passed over.*drain says no", plan_of(done))


@pytest.mark.parametrize(("verb", "variables"), [("enforce", ENFORCE | {"canaries": "a"}), ("ab", MEASURE)])
def test_a_drain_that_leaves_tenants_behind_counts_as_refused(tmp_path, verb, variables):
    fleet = unracked(tmp_path, "abc")
    tenants = {name: boot_trees.write(fleet[name].root, "proc/4711/comm", "qemu-system-x86\n") for name in "ab"}
    files = fleet["b"].files()

    def drain(name, __):
        if fleet.hook_calls[name] == ["drain", "undrain", "drain"] and name == "a":
            tenants[name].unlink()

    fleet.failing_hooks["drain"] = drain
    done = fleet.run(verb, **variables, **hooks(tmp_path)).succeeded()

    assert [count > 0 for count in boots(fleet)] == [True, False, True] and fleet.hook_calls["a"][-1] == "undrain"
    assert fleet.hook_calls["b"] == ["drain", "undrain"] * 2 and not done.report["hosts"]["b"]["left"]
    assert verb == "ab" or fleet["b"].files() == files
    assert re.search(r"Left to do: 1 host.*\n  b: Passed over.*runs virtual machines", done.output)


def test_a_job_that_could_drain_no_host_fails(tmp_path):
    fleet = refusing(unracked(tmp_path, "a"), "a")
    assert fleet.run("enforce", **ENFORCE, **hooks(tmp_path)).failed().says("No host could be drained")


@pytest.mark.parametrize(("limit", "tried"), [(None, 5), (2, 2)])
def test_too_many_refused_drains_stop_the_run(tmp_path, limit, tried):
    fleet = refusing(unracked(tmp_path, "abcdefg"), "bcdefg")

    done = fleet.run("enforce", canaries="a", max_refused_drains=limit, **ENFORCE, **hooks(tmp_path)).failed()

    assert len(fleet.drained_in_order) == 1 + tried and done.says(f"The drain was refused on {tried} hosts")
    assert not any(host["left"] or host["status"] == "failed" for host in done.report["hosts"].values())


def test_a_host_that_cannot_be_put_back_stops_the_run(tmp_path):
    fleet = refusing(unracked(tmp_path, "ab"), "a")
    fleet.failing_hooks["undrain"] = lambda *__: True

    done = fleet.run("enforce", canaries="a", **ENFORCE, **hooks(tmp_path)).failed()

    assert fleet.drained_in_order == ["a"] and done.report["hosts"]["a"]["left"] == ["drained"]


def test_a_like_host_stands_in_for_a_canary_with_all_its_trials_and_its_soak(tmp_path):
    fleet = refusing(unracked(tmp_path, "abc"), "a", times=1)

    fleet.run("enforce", canaries="a", serial=3, soak_seconds=60, **ENFORCE, **hooks(tmp_path)).succeeded()

    first, stand_in, *__, last = fleet.drained_in_order
    assert first == last == "a" and sorted(boots(fleet)) == [2, 2, 3]
    assert {"health proof", "health soak"} <= set(fleet.hook_calls[stand_in])


def test_a_kind_without_a_canary_holds_up_no_other_and_gets_its_own_soak(tmp_path):
    fleet = refusing(unracked(tmp_path, "abcd"), "ab", times=1)
    for name in "ab":
        boot_trees.install_kernel(fleet[name].root, "6.13.1-amd64")

    fleet.run("enforce", canaries="a,c", serial=2, soak_seconds=60, **ENFORCE, **hooks(tmp_path)).succeeded()

    assert fleet.drained_in_order == list("acbdab") and boots(fleet) == [3, 2, 3, 2]
    assert "health soak" in fleet.hook_calls["a"] and fleet.hook_calls["c"].count("health soak") == 1


def test_chosen_canaries_all_go_first_and_a_kind_without_one_gets_one(tmp_path):
    fleet = unracked(tmp_path, "abcde")
    fleet.groups |= {"c": ["spare"], "d": ["spare"]}
    boot_trees.install_kernel(fleet["e"].root, "6.13.1-amd64")

    done = fleet.run("enforce", canaries="spare", **ENFORCE, **hooks(tmp_path)).succeeded()

    assert (
        fleet.drained_in_order == list("cdeab") and boots(fleet) == [2, 2, 3, 3, 3] and done.says("Canaries: c, d, e")
    )


def test_a_pattern_of_canaries_that_matches_nothing_is_refused(tmp_path):
    fleet = unracked(tmp_path, "a")
    assert fleet.run("enforce", canaries="spaer", **ENFORCE).failed().says("'spaer', which matches no host")
    assert not fleet["a"].calls


def test_the_plan_is_written_and_printed_last_and_the_run_follows_it(tmp_path):
    fleet = RackedFleet(tmp_path, a="r1", b="r1", c="r2", d="r2", e="r3")
    boot_trees.write(fleet["e"].root, "run/ostree-booted", "")
    common = {"serial": 3, "reboot_seconds": 600, "soak_seconds": 300, "ticket": "CHG-1 | [x](y)", **hooks(tmp_path)}

    done = fleet.run("enforce", folder="preview", deadline="1h", **PREVIEW, **common).succeeded()

    plan, printed = plan_of(done), done.output.partition("The report is")[2]
    for figure in ("Reboots: 9, at 10 min", "Host-hours: 1.5", "Time: an estimated 1 h 15 min", "Windows: 2 of 1 h"):
        assert figure in printed and figure.replace(":", " |") in plan
    assert f"| Digest | {re.search(r'mitigation_digest=(.+)$', printed)[1]} |" in plan
    assert re.search(r"\| e \| .*ostree", plan) and r"CHG-1 \| \[x\](y)" in plan
    batches = [row.split(", ") for row in re.findall(r"^\| \d+ \| (.*?) \|", plan, re.MULTILINE)]
    fleet.run("enforce", limit=list("abcd"), **ENFORCE, **common).succeeded()
    assert fleet.drained_in_order == [name for batch in batches for name in batch] and sum(boots(fleet)) == 9


def test_the_plan_names_its_policy_and_the_command_that_carries_it_out(tmp_path):
    fleet = QuickFleet(tmp_path, "a", line=f"{boot_trees.LINE} mitigations=off")
    given = {"policy": "kernel-defaults", "ticket": "CHG 1", "extra": {"ansible_password": "s3cret"}}

    plan = plan_of(fleet.run("enforce", check=True, **given).succeeded())

    words = shlex.split(re.search(r"^    (ansible-playbook .*)$", plan, re.MULTILINE)[1])
    assert "| Policy | Kernel defaults |" in plan and "s3cret" not in plan and words[1:4] == ["-i", "hosts", "site.yml"]
    extra = {name: value for word in words[7::2] for name, value in parse_kv(word).items()}
    assert (extra["mitigation_ticket"], extra["ansible_password"]) == ("CHG 1", "...")
    assert f"| Digest | {extra['mitigation_digest']} |" in plan
    fleet.run("enforce", extra=extra).succeeded()
    assert boots(fleet) == [3]
