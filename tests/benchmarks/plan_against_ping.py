# SPDX-License-Identifier: GPL-3.0-or-later
"""Planning an enforcement, as a multiple of pinging its hosts: python -m tests.benchmarks.plan_against_ping [HOSTS].

The hosts are simulated, in racks of 20. Both commands reach them in the same way, with a new Python for each module.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.simulation.fleet import ENVIRONMENT
from tests.simulation.racks import ENFORCE, RackedFleet
from tests.support import playbooks

TARGET = 2.0
# For 2,000 hosts: by default, and with one reboot.
TARGET_HOST_HOURS = (540, 280)
RACK, AT_ONCE = 20, 20
VARIABLES = {"policy": ENFORCE["policy"], "serial": AT_ONCE, "reboot_seconds": 480, "soak_seconds": 300}


def timed(*command):
    """The wall time, and the CPU time of the command with all its children."""
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        command,
        env=playbooks.environment(**ENVIRONMENT),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def host_hours(done, size):
    plan = (done.succeeded().folder / "plan.md").read_text()
    figures = dict(re.findall(r"^\| ([A-Z][\w -]+) \| (.*) \|$", plan, re.MULTILINE))
    assert figures["In all"].startswith(f"{size:,} hosts"), figures
    print("; ".join(f"{name}: {figures[name]}" for name in ("In all", "Reboots", "Host-hours", "Time", "Windows")))
    return float(figures["Host-hours"].replace(",", ""))


def main(size=2000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fleet = RackedFleet(folder, **{f"host{number}": f"rack-{number // RACK}" for number in range(size)})
        ping = timed(playbooks.PROGRAMS / "ansible", "all", "-i", fleet.inventory, "-m", "ansible.builtin.ping")
        print(f"{size:,} hosts: ping {ping[0]:.0f} s, with {ping[1]:.0f} s of CPU", flush=True)
        plan = timed(*playbooks.command("enforce", fleet.inventory, folder / "run", "--check", **VARIABLES))
        wall, cpu = (ours / theirs for ours, theirs in zip(plan, ping, strict=True))
        print(f"Plan {plan[0]:.0f} s, with {plan[1]:.0f} s of CPU: ratios {wall:.2f} and {cpu:.2f}", flush=True)
        # Only their figures matter, so these are made without Ansible. A rollout needs a fork for each host of a batch.
        hours = [
            host_hours(
                fleet.run("enforce", f"kept-{keep}", check=True, forks=AT_ONCE, keep_trial=keep, **VARIABLES), size
            )
            for keep in (False, True)
        ]
        assert f"| Host-hours | {hours[0]:,.1f} |" in (folder / "run/plan.md").read_text()
    print(f"Targets for 2,000 hosts: a ratio of at most {TARGET}, and at most {TARGET_HOST_HOURS} host-hours.")
    is_long = any(found > most * size / 2000 for found, most in zip(hours, TARGET_HOST_HOURS, strict=True))
    return int(wall > TARGET or is_long)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
