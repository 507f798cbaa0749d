# SPDX-License-Identifier: GPL-3.0-or-later
"""What the scenarios share."""

import subprocess

from tests.lab.guests import Spec
from tests.support import playbooks

# The least that gives a result.
SHORT = {"reboot_ok": True, "workloads": ["syscall"], "runs_per_boot": 3, "run_seconds": 0.3, "settle_seconds": 0}
LOADERS = {"grub": "grub", "sdboot": "systemd-boot"}


def both_loaders(**settings):
    return [Spec(name, loader, **settings) for name, loader in LOADERS.items()]


def left_behind(guest):
    places = "/etc /var/lib /var/tmp /tmp /boot /run/systemd/system"
    return guest.run(f"find {places} -iname '*specfleet*'", check=False).split()


def reboots(done, host):
    return sum(record["reboot"] for record in done.records(host, "armed"))


def comparison(report, host, profile, workload):
    wanted = {"scope": "host", "name": host, "profile": profile, "workload": workload, "primary": True}
    return next(row for row in report["comparisons"] if wanted.items() <= row.items())


def play(guests, folder, text):
    """Run a user's own playbook."""
    (folder / "play.yml").write_text(text)
    done = subprocess.run(
        [playbooks.PROGRAMS / "ansible-playbook", "-i", guests.inventory, folder / "play.yml"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=playbooks.environment(ANSIBLE_COLLECTIONS_PATH=str(playbooks.ROOT / "collections")),
        check=False,
    )
    return playbooks.Finished(done.returncode, done.stdout, folder)
