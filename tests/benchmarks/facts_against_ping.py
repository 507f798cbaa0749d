# SPDX-License-Identifier: GPL-3.0-or-later
"""The wall time of mitigation_facts as a multiple of ansible.builtin.ping's, on this machine."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

TARGET = 1.2
PAIRS = 21
MODULES = ("ansible.builtin.ping", "specfleet.mitigations.mitigation_facts")
COLLECTIONS = Path(__file__).resolve().parents[2] / "collections"


def seconds_for(module):
    command = [sys.executable, "-m", "ansible", "adhoc", "all", "-i", "localhost,", "-c", "local", "-m", module]
    environment = dict(os.environ, ANSIBLE_COLLECTIONS_PATH=str(COLLECTIONS), ANSIBLE_PYTHON_INTERPRETER=sys.executable)
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start


def main():
    for module in MODULES:
        seconds_for(module)
    # Pairs in alternating order, so that a change in the machine's load hits both alike.
    pairs = [{module: seconds_for(module) for module in MODULES[:: 1 if pair % 2 else -1]} for pair in range(PAIRS)]
    for module in MODULES:
        print(f"{module}: median {statistics.median(pair[module] for pair in pairs):.3f} s")
    ratio = statistics.median(pair[MODULES[1]] / pair[MODULES[0]] for pair in pairs)
    print(f"ratio: {ratio:.2f} over {PAIRS} pairs (target: at most {TARGET})")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
