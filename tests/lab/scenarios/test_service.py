# SPDX-License-Identifier: GPL-3.0-or-later
"""Hosts under real systemd end in service on a good line, or the job fails and says so."""

import pytest

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import left_behind
from tests.support import playbooks

# /etc/fragile names a token that the shop cannot stand, and whether it then fails at its `start` or once it serves.
SHOP = r"""
cat >/usr/local/sbin/shop <<'END'
#!/bin/sh
if grep -qw "$(cut -d' ' -f1 /etc/fragile)" /proc/cmdline; then
    grep -qw start /etc/fragile && exit 1
    until [ -e /run/serving ]; do sleep 2; done
    exit 1
fi
exec sleep infinity
END
chmod +x /usr/local/sbin/shop
echo none >/etc/fragile
cat >/etc/systemd/system/shop.service <<'END'
[Service]
ExecStart=/usr/local/sbin/shop
[Install]
WantedBy=multi-user.target
END
systemctl enable --now shop.service
"""


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    # Of one boot stack, so that one is the other's canary.
    with lab(Spec("grub", flavour="stock"), Spec("like", flavour="stock")) as started:
        for guest in started.values():
            guest.run(SHOP)
        yield started


@pytest.fixture
def enforce(guests, tmp_path):
    """The drain hook makes /etc/drained, and the undrain hook removes it unless /etc/stuck exists."""
    scripts = {
        "drain": "touch /etc/drained",
        "undrain": "test ! -e /etc/stuck && rm /etc/drained && touch /run/serving",
    }
    hooks = {f"{name}_tasks": tmp_path / f"{name}.yml" for name in scripts}
    for name, script in scripts.items():
        hooks[f"{name}_tasks"].write_text(f"- ansible.builtin.shell: {script}\n")

    def run(token, *options, **variables):
        policy = {"rules": [{"name": "new", "parameters": [token]}]}
        given = {"policy": policy, "reboot_ok": True} | hooks | variables
        return playbooks.run("enforce", guests.inventory, tmp_path / "run", *options, **given)

    run.hooks = hooks
    return run


@pytest.mark.parametrize(("when", "last_purpose"), [("start", "candidate"), ("later", "adopt")])
def test_a_canary_whose_line_breaks_a_service_ends_on_its_old_line(guests, enforce, when, last_purpose):
    for guest in guests.values():
        guest.run(f"echo pti=on {when} >/etc/fragile; sync")
    before = {name: (guest.boot_id(), guest.cmdline(), guest.boot_files()) for name, guest in guests.items()}

    done = enforce("pti=on", soak_seconds=10).failed()

    (canary,) = [name for name, guest in guests.items() if guest.boot_id() != before[name][0]]
    guest = guests[canary]
    assert "shop.service failed" in done.report["hosts"][canary]["reason"], done.output
    assert [record["purpose"] for record in done.records(canary, "arrived")][-2:] == [last_purpose, "home"]
    assert (guest.cmdline(), guest.boot_files()) == before[canary][1:]
    guest.run("systemctl is-active shop.service && test ! -e /etc/drained")
    assert left_behind(guest) == []


def test_a_failed_undrain_outlives_a_power_cut_and_a_restore_mends_it(guests, enforce, tmp_path):
    guest, only = guests["grub"], ("--limit", "grub")
    guest.run("touch /etc/stuck")

    done = enforce("retbleed=stuff", *only).failed()
    assert done.records("grub", "change")[-1]["result"] == "applied" and "retbleed=stuff" in guest.cmdline()
    assert done.report["hosts"]["grub"]["left"] == ["drained"]

    guest.run("rm /etc/stuck; sync")
    guest.power_cycle()
    guest.wait_for_ssh()
    assert playbooks.run("restore", guests.inventory, tmp_path / "bare").failed().says("needs mitigation_undrain_tasks")
    playbooks.run("restore", guests.inventory, tmp_path / "restore", **enforce.hooks).succeeded()
    guest.run("test ! -e /etc/drained && test ! -e /var/lib/specfleet/drained.json")
