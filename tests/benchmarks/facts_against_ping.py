# SPDX-License-Identifier: GPL-3.0-or-later
"""The wall time of mitigation_facts as a multiple of ansible.builtin.ping's, on this machine.

Ansible packs a module once for a run, so one host bears all of that cost and several share it. Both cases count.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

TARGET = 1.2
PAIRS_BY_HOSTS = {1: 11, 5: 5}
PING, FACTS = MODULES = ("ansible.builtin.ping", "specfleet.mitigations.mitigation_facts")
COLLECTIONS = Path(__file__).resolve().parents[2] / "collections"


def seconds_for(module, hosts):
    inventory = "".join(f"local{number}," for number in range(hosts))
    command = [sys.executable, "-m", "ansible", "adhoc", "all", "-i", inventory, "-c", "local", "-f", "1", "-m", module]
    environment = dict(os.environ, ANSIBLE_COLLECTIONS_PATH=str(COLLECTIONS), ANSIBLE_PYTHON_INTERPRETER=sys.executable)
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start


def ratio_for(hosts, count):
    # Pairs in alternating order, so that a change in the machine's load hits both alike.
    pairs = [{module: seconds_for(module, hosts) for module in MODULES[:: (-1) ** pair]} for pair in range(count)]
    ping, facts = (statistics.median(pair[module] for pair in pairs) for module in MODULES)
    ratio = statistics.median(pair[FACTS] / pair[PING] for pair in pairs)
    print(f"{hosts} host(s): ping {ping:.2f} s, facts {facts:.2f} s, ratio {ratio:.2f} (target: at most {TARGET})")
    return ratio


def main():
    seconds_for(FACTS, 1)
    return int(max(ratio_for(hosts, count) for hosts, count in PAIRS_BY_HOSTS.items()) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
