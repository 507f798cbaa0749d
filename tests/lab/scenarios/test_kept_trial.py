# SPDX-License-Identifier: GPL-3.0-or-later
"""One reboot for a change, on a stock guest with a watchdog: its trial goes on running, and is no trial any more."""

import json
import shlex
from types import SimpleNamespace

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.changing.kinds import kind_of

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import reboots
from tests.support import playbooks

POLICY = {"rules": [{"name": "stuffing", "parameters": ["retbleed=stuff"]}]}
STATE = "/var/lib/specfleet"
LOOK = """
cd /proc/sys/kernel; grep . panic panic_on_oops softlockup_panic hardlockup_panic
echo watchdog:$(cat /sys/class/watchdog/watchdog0/state)
echo timers:$(systemctl list-units --no-legend --state=active 'specfleet*.timer' | wc -l)
echo failed:$(systemctl list-units --no-legend --state=failed 'specfleet*' | wc -l)
"""
# The guests' udev loads no drivers.
SET_UP = f"""
echo 'modprobe i6300esb' >>/usr/local/sbin/lab-network; modprobe i6300esb; udevadm settle
cat >/root/look <<'END'{LOOK}END
"""
HEALTH = "- ansible.builtin.shell: sh /root/look >/root/saw-{{ mitigation_boot.purpose }}\n  become: true\n"


def settings(text):
    return dict(line.split(":") for line in text.splitlines())


def after_a_canary(preview, name):
    """The approval that an earlier window would have left on the host. That spares the lab a guest and three boots."""
    (listed,), (intent,) = preview.records(kind="digest"), preview.records(name, "intent")
    host = SimpleNamespace(history=SimpleNamespace(intent=intent), survey=preview.records(name, "facts")[-1])
    approval = {"digest": listed["digest"], "changes": listed["changes"], "passed": {kind_of(host): []}}
    return approval | {"revision": 1, "hold": None, "format": 1}


def test_a_kept_trial_is_undone_passes_the_audit_and_boots_the_new_default(tmp_path):
    (tmp_path / "health.yml").write_text(HEALTH)
    with lab(Spec("kept", flavour="stock", metal=True, watchdog=True)) as guests:

        def run(verb, name, *options, **variables):
            return playbooks.run(verb, guests.inventory, tmp_path / name, *options, policy=POLICY, **variables)

        guest = guests["kept"]
        guest.run(SET_UP)
        line, before = guest.cmdline(), settings(guest.run("sh /root/look"))
        approval = after_a_canary(run("enforce", "preview", "--check").succeeded(), "kept")
        guest.run(f"mkdir -p {STATE}; echo {shlex.quote(json.dumps(approval))} >{STATE}/approval.json")

        given = {"digest": approval["digest"], "keep_trial": True, "health_tasks": tmp_path / "health.yml"}
        done = run("enforce", "run", reboot_ok=True, **given).succeeded()

        assert reboots(done, "kept") == 1, done.output
        panics = dict.fromkeys(("panic_on_oops", "softlockup_panic", "hardlockup_panic"), "1") | {"panic": "10"}
        in_trial = before | panics | {"watchdog": "active", "timers": "1"}
        assert settings(guest.run("cat /root/saw-candidate")) == in_trial
        assert settings(guest.run("cat /root/saw-adopt")) == before
        # systemd reads the trial's line again, and starts whatever that wants.
        guest.run("systemctl daemon-reexec && systemctl start multi-user.target")
        assert settings(guest.run("sh /root/look")) == before and "specfleet.trial" in guest.cmdline()
        guard = guest.run("cat /etc/kernel/cmdline")
        assert "retbleed=stuff" in guard and "specfleet" not in guard

        audit = run("audit", "audit", "--become").succeeded()
        assert not audit.says("in a trial") and audit.records("kept", "policy")[-1]["status"] == "compliant"

        guest.reboot()
        assert guest.cmdline() == f"{line} retbleed=stuff"
