# SPDX-License-Identifier: GPL-3.0-or-later
"""Two guests serve steady load behind a real HAProxy while they are changed, and a real Alertmanager watches."""

import collections
import contextlib
import http.client
import json
import socket
import threading

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.test_enforce import lines
from tests.support import playbooks
from tests.support.services import alertmanager, fetch, free_port, haproxy, wait_for

POLICY = {"rules": [{"name": "web", "parameters": "pti=on"}]}


def serve(guest):
    """A web server that starts with the guest and answers with its name."""
    start = "busybox httpd -p 8080 -h /srv"
    guest.run(f"mkdir -p /srv; hostname >/srv/index.html; echo {start} >>/usr/local/sbin/lab-network; {start}")


def forward(guest, port):
    """From a port of this machine to that server. Each boot is a new QEMU, which has to be told again."""
    adding = {"command-line": f"hostfwd_add ssh tcp:127.0.0.1:{port}-:8080"}
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(10)
        monitor.connect(str(guest.monitor))
        for command in ({"execute": "qmp_capabilities"}, {"execute": "human-monitor-command", "arguments": adding}):
            monitor.sendall(json.dumps(command | {"id": command["execute"]}).encode() + b"\n")
        return any(b"human-monitor-command" in line for line in monitor.makefile("rb"))


@contextlib.contextmanager
def repeating(action, pause):
    """Counts what the action returns, and its errors."""
    stop, seen = threading.Event(), collections.Counter()

    def repeat():
        while not stop.wait(pause):
            try:
                seen[action()] += 1
            except (OSError, http.client.HTTPException) as error:
                seen[repr(error)] += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield seen
    finally:
        stop.set()
        thread.join()


def test_no_request_fails_while_a_tier_is_enforced_and_rolled_back(tmp_path):
    with lab(Spec("web1"), Spec("web2")) as guests, alertmanager() as alerts:
        old_lines, ports = lines(guests), {name: free_port() for name in guests}
        for name, guest in guests.items():
            serve(guest)
            forward(guest, ports[name])
        alerts.fire("web1:9100", "web2:9100", "web10:9100")

        with (
            repeating(lambda: forward(guests["web1"], ports["web1"]), 2),
            repeating(lambda: forward(guests["web2"], ports["web2"]), 2),
            haproxy(ports, check="check inter 2s", more="option httpchk GET /") as proxy,
            repeating(lambda: fetch(proxy.url).strip(), 0.1) as answers,
            repeating(lambda: " ".join(sorted(alerts.silenced())), 1) as silenced,
        ):
            given = {"hooks": [proxy.hook(), alerts.hook()], "reboot_ok": True, "soak_seconds": 0}
            playbooks.run("enforce", guests.inventory, tmp_path / "enforce", policy=POLICY, **given).succeeded()
            assert all("pti=on" in line for line in lines(guests).values())
            playbooks.run("rollback", guests.inventory, tmp_path / "rollback", **given).succeeded()
            assert lines(guests) == old_lines
            wait_for(lambda: proxy.column() == {"web1": "UP", "web2": "UP"}, 20)

        print(f"Answers: {dict(answers)}. Silenced, by seconds: {dict(silenced)}")
        assert set(answers) == {"web1", "web2"} and min(answers.values()) > 100
        assert set(silenced) == {"", "web1:9100", "web2:9100"}
        assert not alerts.silences() and len(alerts.silences("expired")) == 4
