# SPDX-License-Identifier: GPL-3.0-or-later
"""Four guests serve steady load behind a real HAProxy, and a real Prometheus scrapes them."""

import contextlib
import json
import shlex
from pathlib import Path

import pytest

from tests.lab import shop
from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import left_behind
from tests.lab.scenarios.serving import forward, repeating
from tests.simulation.traffic import POLICY
from tests.support import playbooks
from tests.support.prometheus import prometheus, scraping
from tests.support.services import fetch, free_port, haproxy, wait_for

UNIT = "[Service]\nExecStart=/usr/bin/python3 /srv/shop.py\n[Install]\nWantedBy=multi-user.target\n"
HEALTH = {"ansible.builtin.wait_for": {"port": 8080, "timeout": 120}}


class Tier:
    def __init__(self, guests, proxy, server):
        self.guests, self.proxy, self.server = guests, proxy, server
        self.lines = self.running_lines()

    def running_lines(self):
        return {name: guest.cmdline() for name, guest in self.guests.items()}

    def start(self, folder, **changes):
        (folder / "health.yml").write_text(json.dumps([HEALTH]))
        workload = self.server.workload(histogram="http_request_duration_seconds", queries=["cpu_per_request", "p50"])
        given = {"design": "crossover", "workloads": [workload], "policy": POLICY, "reboot_ok": True, "serve_ok": True}
        given |= {"hooks": [self.proxy.hook()], "health_tasks": folder / "health.yml", "settle_seconds": 0}
        given |= {"period_seconds": 60, "warm_up_seconds": 15, "reboot_seconds": 45, "return_seconds": 90}
        # Four guests under load can be slow to show sudo's prompt.
        return playbooks.Running("ab", self.guests.inventory, folder / "run", "--timeout=90", **given | changes)

    def count_down(self):
        return sum(not status.startswith("UP") for status in self.proxy.column().values())

    @contextlib.contextmanager
    def watched(self):
        """Puts load on the tier, and requires that no two hosts are ever down together."""
        with repeating(lambda: fetch(self.proxy.url), 0.1) as answers, repeating(self.count_down, 0.5) as down:
            wait_for(lambda: len(self.server.query("rate(http_requests_total[20s]) > 0")) >= len(self.guests))
            yield answers
        print(f"Answers: {dict(answers)}. Hosts down, by half seconds: {dict(down)}")
        assert set(down) == {0, 1}
        assert self.running_lines() == self.lines and self.count_down() == 0

    def wait_for_window(self, running):
        """Returns the guests that serve in their trials."""
        running.wait_until(lambda: "Period 1:" in running.output(), 7200)
        trials = [name for name, line in self.running_lines().items() if "mitigations=off" in line]
        assert len(trials) == 2
        return trials


def start_shop(guest):
    guest.run(f"mkdir -p /srv; printf %s {shlex.quote(Path(shop.__file__).read_text())} >/srv/shop.py")
    if guest.spec.flavour == "stock":
        guest.run(f"printf %s {shlex.quote(UNIT)} >/etc/systemd/system/shop.service; systemctl enable --now shop")
    else:
        start = "setsid -f python3 /srv/shop.py </dev/null >/dev/null 2>&1"
        guest.run(f"echo {shlex.quote(start)} >>/usr/local/sbin/lab-network; {start}")


@pytest.fixture(scope="module")
def tier(request):
    """Slim guests are much quicker, and only stock ones have return timers."""
    specs = [Spec(f"web{number}", flavour=request.param) for number in range(1, 5)]
    with lab(*specs) as guests, contextlib.ExitStack() as up:
        ports = {name: free_port() for name in guests}
        for name, guest in guests.items():
            start_shop(guest)
            up.enter_context(repeating(lambda guest=guest, port=ports[name]: forward(guest, port), 2))
        proxy = up.enter_context(haproxy(ports, check="check inter 2s"))
        server = up.enter_context(prometheus(scraping(ports, seconds=5)))
        wait_for(lambda: len(server.query("up == 1")) == len(guests) and set(proxy.column().values()) == {"UP"}, 600)
        yield Tier(guests, proxy, server)


@pytest.mark.parametrize("tier", ["stock"], indirect=True)
def test_the_cost_is_found_and_no_request_fails(tier, tmp_path):
    with tier.watched() as answers, tier.start(tmp_path) as running:
        done = running.finish()
        print(done.output)
    done.succeeded()
    assert set(answers) == set(tier.guests)
    (row,) = (row for row in done.report["comparisons"] if row["primary"])
    assert (row["scope"], row["metric"], row["verdict"]) == ("cohort", "cpu_per_request", "faster")
    assert not any(map(left_behind, tier.guests.values()))


@pytest.mark.parametrize("tier", ["stock"], indirect=True)
def test_the_timers_of_a_killed_controller_fire_one_after_another(tier, tmp_path):
    with tier.watched():
        with tier.start(tmp_path) as running:
            trials = tier.wait_for_window(running)
        for guest, boot in [(tier.guests[name], tier.guests[name].boot_id()) for name in trials]:
            guest.wait_for_ssh(1500, after_boot=boot)
        wait_for(lambda: tier.count_down() == 0, 300)


@pytest.mark.parametrize("tier", ["slim"], indirect=True)
def test_a_tripped_guard_sends_all_home_in_order(tier, tmp_path):
    with tier.watched(), tier.start(tmp_path, period_seconds=3600) as running:
        culprit = tier.wait_for_window(running)[-1]
        tier.guests[culprit].run(f"touch {shop.BROKEN}")
        done = running.finish()
        print(done.output)
    assert done.status and done.says(f"The guard tripped. Workload prometheus on {culprit}")
    assert not any(host["left"] for host in done.report["hosts"].values())
