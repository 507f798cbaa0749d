# SPDX-License-Identifier: GPL-3.0-or-later
"""Two guests serve steady load behind a real HAProxy while they are changed, and a real Alertmanager watches."""

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.serving import forward, repeating
from tests.lab.scenarios.test_enforce import lines
from tests.support import playbooks
from tests.support.services import alertmanager, fetch, free_port, haproxy, wait_for

POLICY = {"rules": [{"name": "web", "parameters": "pti=on"}]}


def serve(guest):
    """A web server that starts with the guest and answers with its name."""
    start = "busybox httpd -p 8080 -h /srv"
    guest.run(f"mkdir -p /srv; hostname >/srv/index.html; echo {start} >>/usr/local/sbin/lab-network; {start}")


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
