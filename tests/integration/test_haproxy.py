# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps of the HAProxy hook, on a real HAProxy."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._haproxy import Server

from tests.support.services import fetch, haproxy, wait_for, web_server


@pytest.fixture
def web():
    with web_server() as a, web_server() as b:
        yield {"a": a, "b": b}


@pytest.fixture
def proxy(web):
    ports = {name: server.server_port for name, server in web.items()}
    more = f"""
        backend unchecked
            server a 127.0.0.1:{ports["a"]}
            server b 127.0.0.1:{ports["b"]}
        backend follower
            server a 127.0.0.1:{ports["a"]} track web/a
            server b 127.0.0.1:{ports["b"]} track web/b
    """
    with haproxy(ports, more=more) as started:
        yield started


def take_out(server):
    before = server.states()
    server.drain(1)
    server.disable(5)
    return before


@pytest.mark.parametrize(("state", "status"), [("ready", "UP"), ("drain", "DRAIN"), ("maint", "MAINT")])
def test_a_server_gets_back_the_state_that_it_had(proxy, state, status):
    proxy.ask(f"set server web/a state {state}; set server web/a weight 7")
    server = Server(proxy.socket, "a", [])

    before = take_out(server)
    assert set(server.states().values()) == {"maint"} and len(before) == 3
    server.restore(before, 30)

    assert server.states() == before
    wait_for(lambda: proxy.column() == {"a": status, "b": "UP"})
    assert proxy.column("uweight")["a"] == "7" and proxy.column(backend="unchecked")["a"] == "no check"
    again = Server(proxy.socket, "a", [])
    again.restore(before, 30)
    assert not again.changed


def test_a_server_gets_no_traffic_until_its_check_passes(proxy, web):
    server = Server(proxy.socket, "a", ["web"])
    before = take_out(server)
    web["a"].healthy = False

    with pytest.raises(MitigationError, match="web/a fails its health check"):
        server.restore(before, 1)
    for __ in range(4):
        fetch(proxy.url)

    web["a"].healthy = True
    server.restore(before, 30)
    assert proxy.column()["a"].startswith("UP")


def test_a_server_that_was_down_need_not_come_up(proxy, web):
    web["a"].healthy = False
    wait_for(lambda: proxy.column()["a"] == "DOWN")
    server = Server(proxy.socket, "a", ["web"])

    server.restore(take_out(server), 0)

    assert proxy.column()["a"] == "DOWN"


def test_a_drain_that_runs_out_of_time_is_undone_without_cutting_the_request(proxy, web):
    server = Server(proxy.socket, "a", ["web"])
    web["a"].may_answer.clear()
    with ThreadPoolExecutor() as pool:
        requests = [pool.submit(fetch, proxy.url) for __ in range(2)]
        wait_for(lambda: proxy.column("scur")["a"] == "1")
        before = server.states()
        server.drain(1)
        try:
            with pytest.raises(MitigationError, match="web/a still has connections"):
                server.disable(0)
            server.restore(before, 0)
        finally:
            web["a"].may_answer.set()
        assert [request.result() for request in requests] == ["", ""]
    assert proxy.column()["a"] == "UP"


@pytest.mark.parametrize("command", ["state maint", "state drain", "weight 0"])
def test_the_last_working_server_is_not_drained(proxy, command):
    proxy.ask(f"set server unchecked/b {command}")
    server = Server(proxy.socket, "a", [])

    with pytest.raises(MitigationError, match="the backend unchecked would have 0 working servers"):
        server.drain(1)
    assert not server.changed

    server.drain(0)
    assert set(server.states().values()) == {"drain"}


def test_mistakes_are_named(proxy, tmp_path):
    for server, message in [
        (Server(proxy.socket, "c; disable server web/a", []), "no server c; .* in any backend"),
        (Server(proxy.socket, "a", ["shop"]), "no server a in the backend shop"),
        (Server(proxy.user_socket, "a", []), "level admin"),
        (Server(str(tmp_path / "none"), "a", []), "does not answer on"),
    ]:
        with pytest.raises(MitigationError, match=message):
            server.states()
    assert proxy.column()["a"].startswith("UP")
