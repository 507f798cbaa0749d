# SPDX-License-Identifier: GPL-3.0-or-later
"""One reboot for a change, on a stock guest with a watchdog: its trial goes on running, and is no trial any more."""

import re

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import reboots
from tests.support import playbooks

POLICY = {"rules": [{"name": "stuffing", "parameters": ["retbleed=stuff"]}]}
LOOK = """
cd /proc/sys/kernel; grep . panic panic_on_oops softlockup_panic hardlockup_panic
echo watchdog:$(cat /sys/class/watchdog/watchdog0/state)
echo timers:$(systemctl list-units --no-legend --state=active 'specfleet*.timer' | wc -l)
"""
# The guests' udev loads no drivers.
SET_UP = f"""
echo 'modprobe i6300esb' >>/usr/local/sbin/lab-network; modprobe i6300esb; udevadm settle
cat >/root/look <<'END'{LOOK}END
"""
HEALTH = "- ansible.builtin.shell: sh /root/look >/root/saw-{{ mitigation_boot.purpose }}\n  become: true\n"


def settings(text):
    return dict(line.split(":") for line in text.splitlines())


def test_a_kept_trial_is_undone_passes_the_audit_and_boots_the_new_default(tmp_path):
    (tmp_path / "health.yml").write_text(HEALTH)
    with lab(*(Spec(name, flavour="stock", metal=True, watchdog=True) for name in ("one", "two"))) as guests:

        def run(verb, name, *options, **variables):
            return playbooks.run(verb, guests.inventory, tmp_path / name, *options, policy=POLICY, **variables)

        for guest in guests.values():
            guest.run(SET_UP)
        line, before = guests["one"].cmdline(), settings(guests["one"].run("sh /root/look"))
        digest = re.search(r"mitigation_digest=(\w+)", run("enforce", "preview", "--check").succeeded().output)[1]

        given = {"digest": digest, "keep_trial": True, "soak_seconds": 0, "health_tasks": tmp_path / "health.yml"}
        done = run("enforce", "run", reboot_ok=True, **given).succeeded()

        by_reboots = {reboots(done, name): guest for name, guest in guests.items()}
        assert by_reboots.keys() == {1, 3}, done.output
        kept = by_reboots[1]
        panics = dict.fromkeys(("panic_on_oops", "softlockup_panic", "hardlockup_panic"), "1") | {"panic": "10"}
        assert settings(kept.run("cat /root/saw-candidate")) == panics | {"watchdog": "active", "timers": "1"}
        assert settings(kept.run("cat /root/saw-adopt")) == before
        # systemd reads the trial's line again each time.
        kept.run("systemctl daemon-reexec && systemctl start multi-user.target", timeout=300)
        assert settings(kept.run("sh /root/look")) == before
        assert "specfleet.trial" in kept.cmdline() and kept.run("systemctl is-system-running") == "running\n"
        guard = kept.run("cat /etc/kernel/cmdline")
        assert "retbleed=stuff" in guard and "specfleet" not in guard

        audit = run("audit", "audit", "--become", "--limit", kept.name).succeeded()
        assert not audit.says("in a trial") and audit.records(kept.name, "policy")[-1]["status"] == "compliant"

        kept.reboot()
        assert kept.cmdline() == f"{line} retbleed=stuff"
