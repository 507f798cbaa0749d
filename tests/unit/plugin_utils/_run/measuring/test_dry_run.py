# SPDX-License-Identifier: GPL-3.0-or-later
"""A workload that cannot run costs no reboot."""

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.runner import measure

from tests.simulation.fleet import WORKLOAD, hooks
from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees

MEASURE = {"reboot_ok": True, "boots_per_profile": 1}
BROKEN = {"command": "false"}


@pytest.mark.parametrize("workloads", [[BROKEN], [BROKEN, "compute"]], ids=["alone", "with a control"])
def test_a_command_that_fails_costs_no_reboot(tmp_path, workloads):
    fleet = QuickFleet(tmp_path, "a")
    files = fleet["a"].files()

    done = fleet.run("ab", workloads=workloads, **MEASURE, **hooks(tmp_path)).failed()

    assert done.says("The dry run failed, so the host was not rebooted. command: The command failed with status 1.")
    assert not fleet["a"].boots and fleet["a"].files() == files
    assert fleet.hook_calls["a"] == ["drain", "health home", "undrain"]
    assert [(one["kind"], one["subject"]) for one in done.report["problems"]] == [("failed_workload", "command")]


def test_a_kernel_canary_whose_dry_run_fails_clears_no_other_host(tmp_path):
    fleet = QuickFleet(tmp_path, *"abcd")
    for host in fleet.values():
        boot_trees.install_kernel(host.root, "6.13.1-amd64")
    measure = fleet.measure
    fleet.measure = lambda name, options, runs: measure(name, BROKEN if name == "a" else options, runs)
    fleet.failing_hooks = {"health": lambda _, boot: boot["purpose"] == "proof"}

    fleet.run("ab", serial=3, canaries="a", **MEASURE, **hooks(tmp_path)).failed()

    assert sum(bool(host.boots) for host in fleet.values()) == 1 and not fleet["a"].boots


def test_the_corrected_command_can_use_the_same_folder(tmp_path):
    fleet = QuickFleet(tmp_path, "a")
    fleet.run("ab", workloads=[BROKEN], **MEASURE).failed()

    assert fleet.run("ab", **MEASURE).succeeded().report["hosts"]["a"]["status"] == "measured"


def test_the_others_go_on_and_the_budget_is_not_kept(tmp_path):
    fleet = QuickFleet(tmp_path, "a")

    done = fleet.run("ab", workloads=[BROKEN, WORKLOAD], budget_percent=90, **MEASURE).failed()

    scored = [record["workload"] for record in done.records(kind="measurement") if "period" not in record]
    assert scored == ["shop", "shop"] and done.says("No cost of command was measured")


@pytest.mark.parametrize(
    "variables",
    [
        {"dry_run": False},
        {"profiles": {"current": {"before": "true"}, "off": {"parameters": "mitigations=off", "before": "true"}}},
    ],
    ids=["switched off", "every profile prepares the host"],
)
def test_there_is_none_where_it_would_prove_nothing(tmp_path, variables):
    fleet = QuickFleet(tmp_path, "a")

    fleet.run("ab", **variables, **MEASURE).succeeded()

    assert [0, "benchmark"] not in fleet["a"].calls


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"command": "replya --orders 5"}, "starts with replya, which is missing"),
        ({"command": "TOKEN=hunter2 /opt/none/replay"}, "starts with /opt/none/replay, which is missing"),
        ({"command": "./replay"}, "Give its whole path, or the option chdir"),
        ({"command": "/etc/passwd"}, "missing or not executable"),
        ({"command": "echo 'open"}, "command is not valid for /bin/sh"),
        ({"command": "true", "chdir": "/opt/none"}, "/opt/none, which is not a folder"),
        ({"command": "true", "setup": "mkae all"}, "setup starts with mkae"),
    ],
)
def test_the_plan_finds_what_it_can_and_runs_nothing(tmp_path, options, said):
    fleet = QuickFleet(tmp_path, "a")

    done = fleet.run("ab", workloads=[options])

    assert done.says(said) and not done.says("hunter2") and not done.says("In all")
    assert "benchmark" not in {module for __, module in fleet["a"].calls}


@pytest.mark.parametrize(
    "options",
    [
        {"command": "./built", "setup": "touch MARK"},
        {"command": "for n in 1 2; do touch MARK; done"},
        {"command": "work () { touch MARK; }; work"},
        {"command": "PATH=/opt/none replay"},
        {"command": "$HOME/replay $(touch MARK)"},
        {"command": "replya || touch MARK"},
        {"command": "./true", "chdir": "/bin"},
        {"command": "# übung\ntouch MARK"},
    ],
)
def test_the_plan_does_not_guess(tmp_path, options):
    options = {name: value.replace("MARK", str(tmp_path / "ran")) for name, value in options.items()}

    done = QuickFleet(tmp_path, "a").run("ab", workloads=[options]).succeeded()

    assert done.says("In all: 1 host") and not done.says("Workload command") and not (tmp_path / "ran").exists()


def test_the_plan_takes_a_workloads_own_time(tmp_path):
    profiles = {"current": "", "off": {"parameters": "mitigations=off"}}
    profiles["off"]["workload_options"] = {"shop": {"expected_seconds": 1200}}
    workloads = [WORKLOAD | {"expected_seconds": 600}]

    done = QuickFleet(tmp_path, "a").run(
        "ab", reboot_seconds=60, workloads=workloads, profiles=profiles, boots_per_profile=1
    )

    # The dry run, four repetitions under each profile, and four reboots of a guest.
    assert done.says("shop (about 600 s each)") and done.says("about 2 h 14 min")


def test_a_dry_run_runs_the_command_once(tmp_path):
    result = measure("command", {"command": f"echo ran >>{tmp_path}/log"}, 5, 1, dry_run=True)

    assert result["metrics"] == [] and (tmp_path / "log").read_text() == "ran\n"
