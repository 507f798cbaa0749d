# SPDX-License-Identifier: GPL-3.0-or-later
"""The wall time of auditing an inventory with a policy, as a multiple of pinging it. Every host is this machine."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import playbooks

TARGET = 1.62
SIZES = (20, 200)


def cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def seconds_for(command):
    start, cpu = time.perf_counter(), cpu_seconds()
    done = subprocess.run(
        command, env=playbooks.environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    return time.perf_counter() - start, cpu_seconds() - cpu, done


def measure(size, folder):
    inventory = folder / "inventory.json"
    shared = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    hosts = dict.fromkeys(f"host{number}" for number in range(size))
    inventory.write_text(json.dumps({"all": {"hosts": hosts, "vars": shared}}))
    pinging = [playbooks.PROGRAMS / "ansible", "all", "-i", inventory, "-m", "ansible.builtin.ping"]

    # The audit goes between two pings, so that a change in the machine's load hits both alike.
    first, first_cpu, pinged = seconds_for(pinging)
    audit, cpu, audited = seconds_for(playbooks.command("audit", inventory, folder / "run", policy="kernel-defaults"))
    second, second_cpu, _ = seconds_for(pinging)
    ping, ping_cpu = (first + second) / 2, (first_cpu + second_cpu) / 2
    pinged.check_returncode()
    assert len(playbooks.records(folder / "run", kind="policy")) == size, audited.stdout
    print(
        f"{size} hosts: ping {ping:.1f} s, audit {audit:.1f} s ({audit / size:.3f} s a host), "
        f"ratio {audit / ping:.2f}, in CPU time {cpu / ping_cpu:.2f}"
    )
    return audit / ping, audit / size


def main():
    results = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(size, Path(folder)))
    (_, few), (ratio, many) = results
    print(f"Targets: a ratio of at most {TARGET} at {SIZES[1]} hosts, and no more time a host than at {SIZES[0]}.")
    return int(ratio > TARGET or many > few)


if __name__ == "__main__":
    sys.exit(main())
