# SPDX-License-Identifier: GPL-3.0-or-later
"""The real playbooks on simulated hosts, with a real HAProxy and Alertmanager."""

import shutil

import pytest

from tests.simulation.fleet import Fleet
from tests.support import playbooks
from tests.support.services import alertmanager, haproxy, wait_for, web_server

SELF_TEST = {"reboot_ok": True, "self_test": True}


@pytest.fixture
def proxy():
    with web_server() as web, haproxy(dict.fromkeys(["a.shop", "b", "spare"], web.server_port)) as started:
        yield started


@pytest.fixture
def alerts():
    with alertmanager() as started:
        yield started


def test_another_controller_restores_what_a_lost_one_had_found(tmp_path, proxy, alerts):
    fleet, hooks = Fleet(tmp_path, "a.shop", "b"), [proxy.hook(), alerts.hook()]
    proxy.ask("set server web/b state drain")
    alerts.fire("a.shop:9100", "a-shop:9100", "a.shop2", "b")
    theirs = {"matchers": [{"name": "instance", "value": "b(:[0-9]+)?", "isRegex": True}], "createdBy": "night shift"}
    alerts.api(
        "silences",
        theirs | {"comment": "b is loud", "startsAt": "2000-01-01T00:00:00Z", "endsAt": "2100-01-01T00:00:00Z"},
    )

    with fleet.start("ab", hooks=hooks, serial=2, **SELF_TEST) as running:
        running.wait_for_records("passed", 4)
    assert proxy.column() == {"a.shop": "MAINT", "b": "MAINT", "spare": "UP"}
    assert alerts.silenced() == {"a.shop:9100", "b"}
    assert len(alerts.silences()) == 3 and not alerts.silences("expired")
    run = playbooks.records(tmp_path / "run")[0]["run"]
    shutil.rmtree(tmp_path / "run")

    fleet.run("restore", folder="other", hooks=hooks, serial=2, resume=run, reboot_ok=True).succeeded()

    wait_for(lambda: proxy.column() == {"a.shop": "UP", "b": "DRAIN", "spare": "UP"}, 5)
    assert [silence["createdBy"] for silence in alerts.silences()] == ["night shift"]
    assert not any((host.root / "var/lib/specfleet").exists() for host in fleet.values())


def test_a_refused_drain_leaves_everything_as_it_was(tmp_path, proxy, alerts):
    fleet = Fleet(tmp_path, "b")

    done = fleet.run("ab", hooks=[proxy.hook(min_servers=3), alerts.hook()], **SELF_TEST)

    assert done.says("would have 2 working servers") and not done.report["hosts"]["b"]["left"]
    assert not fleet["b"].boots and proxy.column()["b"] == "UP"
    assert alerts.silences("expired") and not alerts.silences()


def test_a_preview_finds_the_host_that_haproxy_does_not_know(tmp_path, proxy, alerts):
    fleet = Fleet(tmp_path, "b", "stranger")

    done = fleet.run("ab", "--check", hooks=[proxy.hook(), alerts.hook()], **SELF_TEST).failed()

    assert "no server stranger in any backend" in done.report["hosts"]["stranger"]["reason"]
    assert done.report["hosts"]["b"]["status"] == "skipped" and not alerts.api("silences")
