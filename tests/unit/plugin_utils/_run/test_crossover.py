# SPDX-License-Identifier: GPL-3.0-or-later
"""The crossover's play, on simulated hosts that serve traffic."""

import itertools
import time

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.schedules import Crossover

from tests.simulation.in_process import Killed
from tests.simulation.traffic import EXCEPTION, POLICY, SAVING, WORKLOAD, ServingFleet, crossover
from tests.support import boot_trees, kexec_trees


@pytest.fixture
def tier(tmp_path):
    return ServingFleet(tmp_path, *"abcd")


def run(tier, **changes):
    return tier.run("ab", **crossover(tier.folder, **changes))


def assert_all_home(tier, but=()):
    for name in tier.keys() - set(but):
        assert not tier[name].in_trial and name not in tier.out_of_service
        assert not list(tier[name].root.glob("var/lib/specfleet/[ld]*.json"))
    assert not tier.offences


def once_serving(tier, trials, action):
    """In the first window, once that many hosts serve in their trials."""

    def check():
        if len(tier.serving_in_trials()) == trials and not tier.out_of_service and all(map(has_booted, tier.values())):
            tier.meanwhile = lambda: None
            action()

    tier.meanwhile = check


def assert_timers_apart(tier):
    first, second = (tier.timers[name] for name in tier.serving_in_trials())
    # A reboot takes a minute here.
    assert abs(first - second) > 55


def has_booted(host):
    return len(host.boots) >= 2


def kill():
    raise Killed


def effect(done):
    return next(row for row in done.report["comparisons"] if row["scope"] == "cohort" and row["primary"])


def test_the_halves_swap_and_the_planted_saving_is_found(tier):
    files = {name: host.files() for name, host in tier.items()}
    done = run(tier).succeeded()

    assert_all_home(tier)
    assert tier.most_out == 1 and files == {name: host.files() for name, host in tier.items()}
    row = effect(done)
    assert row["profile_value"] / row["reference_value"] == pytest.approx(1 - SAVING, abs=0.003)
    assert row["interval_percent"][0] > 5
    assert [advice["profile"] for advice in done.report["recommendations"]] == [None]
    # A harmless trial first. Controls boot the default entry, and who ends as one is home already.
    boots = sorted(
        "".join("off " if "mitigations=off" in line else "trial " if "trial" in line else "own " for line in host.boots)
        for host in tier.values()
    )
    assert boots == ["trial off own "] * 2 + ["trial own off own "] * 2
    assert tier.hook_calls["a"][:4] == ["drain", "health proof", "health measured", "undrain"]
    (start, end), (later, __) = tier.windows
    assert end - start == pytest.approx(600) and later > end + 4 * 60


def test_neighbours_are_split_by_lot():
    firsts = set()
    for tier in range(20):
        hosts = [f"web{tier}-{number}" for number in range(7)]
        arranged = Crossover().arrange(hosts)
        assert [set(arranged[at : at + 2]) for at in (0, 2, 4, 6)] == [set(hosts[at : at + 2]) for at in (0, 2, 4, 6)]
        firsts.add(arranged[0] == hosts[0])
    assert firsts == {True, False}


def test_hosts_move_together_only_where_their_racks_allow(tmp_path):
    racks = {name: {"mitigation_failure_domains": "one" if name in "abc" else name} for name in "abcde"}
    tier = ServingFleet(tmp_path, *racks, variables=racks)
    tier.rack = set("abc")
    done = run(tier, serial=2).succeeded()
    assert_all_home(tier)
    assert tier.most_out == 2 and effect(done)["hosts"] == 5


def test_by_kexec_the_controls_are_started_by_kexec_too(tier):
    for host in tier.values():
        kexec_trees.take_one_shots_away(host.root)
    run(tier, boot_method="kexec").succeeded()
    assert_all_home(tier)
    assert {(len(host.boots), host.loader_passes) for host in tier.values()} == {(4, 1)}


def test_without_its_own_consent_it_only_shows_the_plan(tier):
    done = run(tier, serve_ok=False).succeeded()
    assert not any(host.boots for host in tier.values()) and not any(tier.hook_calls.values())
    assert done.says("mitigation_serve_ok=true") and done.says("14 reboots")
    # Eight reboots into the first period and four out of it, at a minute each, with up to three for each host's guard.
    assert done.says(f"on unmitigated, which may protect less, for at most {8 + 4 * 3 + 11 + 4 + 4 * 3} min")
    ticket = (done.folder / "plan.md").read_text()
    assert "move in this order" in ticket and "Planned only" not in ticket
    assert "Guard:      at most 0.01 over" in ticket and "Query:      cpu_per_request" in ticket
    assert "Exposure" in ticket and "-e mitigation_reboot_ok=true -e mitigation_serve_ok=true" in ticket


ONLY_FOR_TRIALS = POLICY | {"exceptions": [{"groups": "all", "trials_only": True, **EXCEPTION}]}
SILENT_POLICY = {"rules": [{"name": "other", "forbid": ["nokaslr"]}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policy": None}, "needs a mitigation_policy with an exception that is not trials_only"),
        ({"policy": SILENT_POLICY}, "needs a mitigation_policy with an exception that is not trials_only"),
        ({"policy": ONLY_FOR_TRIALS}, "needs an exception that is not trials_only"),
        ({"health_tasks": None}, "lacks mitigation_health_tasks"),
        ({"drain_tasks": None}, "lacks mitigation_drain_tasks"),
        ({"workloads": ["syscall"]}, "name only prometheus"),
        ({"workloads": [WORKLOAD | {"guard": None}]}, "needs a guard"),
        ({"design": "interleaved"}, "Set mitigation_design to crossover"),
        ({"profiles": {"a": "", "b": "nopti", "c": "nosmt"}}, "two profiles, not 3"),
        ({"profiles": {"a": "", "b": {"kernel": "6.1.0"}}}, "boots another kernel"),
        ({"sample": 3}, "needs 4 like hosts"),
        ({"boots_per_profile": 2}, "no part in a crossover"),
    ],
)
def test_what_is_unsafe_or_would_give_no_answer_is_refused_before_any_host_is_touched(tier, changes, message):
    done = run(tier, **changes)
    assert done.status and done.says(message), done.output
    assert not any(host.boots for host in tier.values()) and not any(tier.hook_calls.values())


def test_a_profile_that_protects_more_needs_no_exception(tier):
    done = run(tier, policy=None, profiles={"now": "", "isolated": "pti=on"}, serve_ok=False).succeeded()
    assert done.says("serves real traffic on a trial boot")


def test_a_host_with_a_kernel_update_pending_is_left_out(tier):
    boot_trees.install_kernel(tier["a"].root, "6.13.1-amd64")
    done = run(tier)
    assert done.status and done.says("a: Its next reboot starts Linux 6.13.1-amd64")


def test_the_first_host_to_trip_its_guard_is_the_only_one_to_serve_in_the_trial(tier):
    tier.tripping = lambda name: tier[name].in_trial and "Too many errors."
    done = run(tier)
    assert done.status and done.says("The crossover was abandoned. The guard tripped. Too many errors.")
    assert_all_home(tier)
    assert sum("mitigations=off" in line for host in tier.values() for line in host.boots) == 1
    assert tier.most_out == 1 and not done.report["comparisons"]


def test_a_host_on_its_way_into_a_trial_turns_round_when_a_guard_trips(tier):
    def trips(name):
        return any("mitigations=off" in tier[one].line for one in tier.out_of_service) and "Too many errors."

    served = []
    tier.tripping, tier.failing_hooks["undrain"] = trips, lambda name, _: served.append(tier[name].in_trial)
    assert run(tier).status
    assert_all_home(tier)
    assert served and not any(served)


@pytest.mark.parametrize("cause", ["guard", "silence", "stop file", "deadline", "crash"])
def test_all_go_home_in_order_from_the_middle_of_a_window(tier, cause):
    def strike():
        last = tier.serving_in_trials()[-1]
        tier.hook_calls["order"] = []
        tier.failing_hooks["drain"] = lambda name, _: tier.hook_calls["order"].append(name)
        if cause == "guard":
            tier.tripping, tier.culprit = lambda name: name == last and "Too many errors.", last
        elif cause == "stop file":
            (tier.folder / "run/STOP").touch()
        elif cause == "deadline":
            tier.waited += 7200
        elif cause == "crash":
            tier[last].reboot()
        tier.is_silent = cause == "silence"

    once_serving(tier, 2, strike)
    done = run(tier, deadline="2h")
    assert done.status and done.says("The crossover was abandoned."), done.output
    assert_all_home(tier)
    assert tier.most_out == 1 and not done.report["comparisons"] and len(tier.hook_calls["order"]) == 2
    assert cause != "guard" or tier.hook_calls["order"][0] == tier.culprit


def test_it_does_not_start_if_it_cannot_end_by_the_deadline(tier):
    done = run(tier, deadline="30m")
    assert done.status and done.says("past the deadline")
    assert_all_home(tier)
    assert not any(tier.hook_calls.values())


def test_a_lost_host_does_not_keep_the_others_in_their_trials(tier):
    lost = []
    once_serving(tier, 2, lambda: lost.append(tier.serving_in_trials()[0]) or tier[lost[0]].inject(down=True))
    done = run(tier, serial=2)
    assert done.status and "in_trial" in done.report["hosts"][lost[0]]["left"]
    assert_all_home(tier, but=lost)


def test_a_hook_that_fails_everywhere_does_not_drain_the_whole_tier(tier):
    def strike():
        tier.failing_hooks["health"] = lambda *_: True
        (tier.folder / "run/STOP").touch()

    once_serving(tier, 4, strike)
    assert run(tier, profiles={"isolated": "pti=on", "unmitigated": "mitigations=off"}).status
    assert tier.most_out == 2 and len(tier.serving_in_trials()) == 2
    assert_timers_apart(tier)


def test_a_resumed_run_needs_its_exception_again(tier):
    once_serving(tier, 2, kill)
    run(tier)
    served = []
    tier.failing_hooks["undrain"] = lambda name, _: served.append(tier[name].in_trial)
    assert run(tier, policy=None).says("needs a mitigation_policy with an exception")
    assert_all_home(tier)
    assert served and not any(served)


def test_a_control_that_restarts_in_a_window_loses_its_pair_and_the_others_go_on(tmp_path):
    tier, gone = ServingFleet(tmp_path, *"abcdef"), []

    def restart():
        gone.append(next(name for name, host in tier.items() if not host.in_trial))
        tier[gone[0]].reboot()

    once_serving(tier, 3, restart)
    done = run(tier)
    assert_all_home(tier)
    assert effect(done)["hosts"] == 5 and "restarted" in done.report["hosts"][gone[0]]["reason"]


def test_a_trial_whose_drain_is_refused_is_put_back_and_never_rebooted_in_service(tier):
    stuck = []
    once_serving(tier, 2, lambda: stuck.append(tier.serving_in_trials()[0]))
    tier.failing_hooks["drain"] = lambda name, _: name in stuck
    done = run(tier)
    assert done.status and done.report["hosts"][stuck[0]]["left"] == ["in_trial"]
    assert_all_home(tier, but=stuck)
    assert tier.serving_in_trials() == stuck and stuck[0] in tier.timers


@pytest.mark.parametrize("fault", [{"ignores": "mitigations=off"}, {"panics_with": "mitigations=off"}])
def test_a_trial_that_is_not_what_was_asked_for_never_serves(tier, fault):
    served = []
    tier.failing_hooks["undrain"] = lambda name, _: served.append(tier[name].in_trial)
    for host in tier.values():
        host.inject(**fault)
    assert run(tier).status
    assert_all_home(tier)
    assert not any(served)


def test_the_timers_never_fire_while_the_run_lives_and_would_fire_apart(tmp_path):
    tier, seen = ServingFleet(tmp_path, *"abcdef"), []

    def look():
        times = sorted(tier.timers[name] for name in tier.serving_in_trials())
        seen.append(len(times))
        assert all(one > time.time() for one in times)
        assert all(later - earlier > 110 for earlier, later in itertools.pairwise(times)), times

    tier.meanwhile = look
    run(tier, period_seconds=1500, reboot_timeout=300, return_seconds=30).succeeded()
    assert max(seen) >= 3


def test_a_slow_server_does_not_let_a_timer_fire(tier, monkeypatch):
    def slowly(*arguments):
        tier.wait(200)
        return figures(*arguments)

    def look():
        assert all(tier.timers[name] > time.time() for name in tier.serving_in_trials())

    figures, tier.meanwhile = tier.figures, look
    monkeypatch.setattr(tier, "figures", slowly)
    done = run(tier, period_seconds=60, return_seconds=30, reboot_seconds=1).succeeded()
    assert effect(done)["hosts"] == 4


def test_a_server_that_falls_silent_while_the_last_figures_are_read_leaves_a_run_to_resume(tier, monkeypatch):
    def failing(name, start, end):
        tier.is_silent = len(tier.windows) == 2
        return {"error": "No answer."} if tier.is_silent else figures(name, start, end)

    figures = tier.figures
    monkeypatch.setattr(tier, "figures", failing)
    assert run(tier).says("The crossover was abandoned. Prometheus does not answer.")
    monkeypatch.undo()
    tier.is_silent = False
    assert effect(run(tier).succeeded())["hosts"] == 4


def test_a_resumed_run_begins_its_windows_again(tier):
    tier.meanwhile = lambda: tier.windows and len(tier.serving_in_trials()) == 2 and tier.out_of_service and kill()
    assert run(tier).status == -9
    tier.meanwhile = lambda: None
    done = run(tier).succeeded()
    assert_all_home(tier)
    assert len(tier.windows) == 3 and tier.most_out == 1
    assert effect(done)["profile_value"] / effect(done)["reference_value"] == pytest.approx(1 - SAVING, abs=0.003)


def test_a_run_that_was_killed_on_the_way_home_keeps_its_answer(tier):
    tier.meanwhile = lambda: len(tier.windows) == 2 and kill()
    assert run(tier).status == -9
    tier.meanwhile = lambda: None
    done = run(tier).succeeded()
    assert_all_home(tier)
    assert len(tier.windows) == 2 and effect(done)["hosts"] == 4


def test_a_restore_needs_the_hooks_and_holds_the_timers_of_those_that_wait(tier):
    once_serving(tier, 2, kill)
    killed = run(tier)
    given = {"reboot_ok": True, "resume": killed.records(kind="run")[0]["run"], "folder": "restore"}
    serving, before = tier.serving_in_trials(), dict(tier.timers)

    assert tier.run("restore", **given).says("Give the hooks of that run") and tier.serving_in_trials() == serving

    own_hooks = {name: value for name, value in crossover(tier.folder).items() if name.endswith("_tasks")}
    assert tier.run("restore", **given | own_hooks | {"reboot_ok": False}).status and tier.timers == before

    put_off = []
    tier.meanwhile = lambda: put_off.extend(tier.timers[name] - before[name] for name in tier.serving_in_trials())
    tier.run("restore", **given | own_hooks, reboot_timeout=600).succeeded()
    assert_all_home(tier)
    assert put_off and min(put_off) > 4 * 600


def test_a_restore_begins_with_the_host_that_is_out_and_leaves_timers_apart_where_it_cannot_drain(tier):
    tier.meanwhile = lambda: len(tier.serving_in_trials()) == 2 and tier.out_of_service and kill()
    killed, (out,) = run(tier), tier.out_of_service
    tier.meanwhile, tier.failing_hooks["drain"] = lambda: None, lambda name, _: name != out
    own_hooks = {name: value for name, value in crossover(tier.folder).items() if name.endswith("_tasks")}
    done = tier.run("restore", reboot_ok=True, resume=killed.records(kind="run")[0]["run"], **own_hooks)

    assert done.status and not tier[out].in_trial and out not in tier.out_of_service and tier.most_out == 2
    # The simulation counts a refused drain as one that has taken the host out.
    tier.out_of_service.clear()
    assert_timers_apart(tier)
