# SPDX-License-Identifier: GPL-3.0-or-later
"""The real playbooks and kubectl on simulated hosts, with a real API server and etcd."""

import shutil

import pytest

from tests.hooks.cluster import cluster
from tests.simulation.fleet import Fleet
from tests.support import playbooks
from tests.support.services import wait_for

SELF_TEST = {"reboot_ok": True, "self_test": True}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def nodes(api, folder, *names):
    for name in names:
        api.create("Node", name, {})
        api.add_pod(f"on-{name}", name)
    return Fleet(folder, *names)


def hook(api, **options):
    return [{"name": "kubernetes", "kubectl": api.command} | options]


def test_only_our_own_cordon_is_lifted_and_another_controller_can_do_it(api, tmp_path):
    fleet = nodes(api, tmp_path, "ours", "theirs")
    api.kubectl("cordon", "theirs")

    with api.kubelets(fleet):
        with fleet.start("ab", hooks=hook(api), serial=2, **SELF_TEST) as running:
            running.wait_for_records("passed", 4)
        assert api.is_cordoned("ours") and not api.pods() & {"on-ours", "on-theirs"}
        run = playbooks.records(tmp_path / "run")[0]["run"]
        shutil.rmtree(tmp_path / "run")

        fleet.run("restore", folder="other", hooks=hook(api), serial=2, resume=run, reboot_ok=True).succeeded()

    assert not api.is_cordoned("ours") and api.is_cordoned("theirs")


def test_a_disruption_budget_refuses_the_drain_until_it_has_room(api, tmp_path):
    fleet = nodes(api, tmp_path, "busy")
    api.add_pod("guarded", "busy")
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    api.create("PodDisruptionBudget", "guarded", budget, version="policy/v1")
    wait_for(lambda: api.kubectl("get", "pdb", "guarded", "-o=jsonpath={.status.currentHealthy}") == "1")

    done = fleet.run("ab", hooks=hook(api, seconds=8), **SELF_TEST)

    assert "disruption budget" in done.report["hosts"]["busy"]["reason"], done.output
    assert not fleet["busy"].boots and not done.report["hosts"]["busy"]["left"]
    assert not api.is_cordoned("busy") and api.pods() & {"guarded", "on-busy"} == {"guarded"}

    api.kubectl("patch", "pdb", "guarded", "-p", '{"spec": {"minAvailable": 0}}')
    with api.kubelets(fleet):
        fleet.run("ab", folder="again", hooks=hook(api), **SELF_TEST).succeeded()
    assert fleet["busy"].boots and not api.is_cordoned("busy") and "guarded" not in api.pods()


def test_the_ready_of_an_earlier_boot_does_not_count(api, tmp_path):
    fleet = nodes(api, tmp_path, "stale")
    api.report_ready("stale", (fleet["stale"].root / "proc/sys/kernel/random/boot_id").read_text().strip())

    done = fleet.run("ab", hooks=hook(api, seconds=4), **SELF_TEST).failed()

    assert "Wait until the node is Ready" in done.report["hosts"]["stale"]["reason"]
    assert api.is_cordoned("stale") and done.report["hosts"]["stale"]["left"] == ["drained"]


def test_planning_finds_a_host_that_is_no_node(api, tmp_path):
    done = Fleet(tmp_path, "stranger").run("ab", hooks=hook(api), **SELF_TEST).failed()

    assert '"stranger" not found' in done.report["hosts"]["stranger"]["reason"]
    assert not done.records(kind="claimed")
