# SPDX-License-Identifier: GPL-3.0-or-later
"""How long the report takes for a million samples, and how that grows: python -m tests.benchmarks.report_scale"""

import gc
import json
import multiprocessing
import os
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks" / "collections"))

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.processes import processes_for
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.render.terminal import summary

from tests.support.fleets import Run, make_facts

SMALL, LARGE, RUNS = 1_000, 10_000, 5
WORKLOADS = {f"workload_{number}": ("micro" if number % 2 else "application", number / 10) for number in range(10)}
MOST_SECONDS, MOST_MIB, MOST_GROWTH = 12, 500, 12


def full_size_facts(model):
    """With as many status files and CPU flags as a real server has."""
    facts = make_facts(model)
    facts["cpu"]["flags"] = [f"flag_{number}" for number in range(150)]
    facts["vulnerabilities"].update({f"flaw_{number}": facts["vulnerabilities"]["srbds"] for number in range(12)})
    return facts


def write_fleet(folder, hosts):
    run = Run()
    run.remove("run")
    models = [full_size_facts(f"Model {number}") for number in range(5)]
    for number in range(hosts):
        groups = [f"rack{number // 40}"]
        run.measure(f"host{number}", workloads=WORKLOADS, facts=models[number % 5], groups=groups, rounds=1, runs=RUNS)
        run.save(folder)
    run.records.append(run.header)
    return run.save(folder)


def build(folder):
    start = time.monotonic()
    summary(publish([folder], folder))
    return time.monotonic() - start


def json_alone(folder):
    """Parsing the records and encoding the report, which no build can do without. It shows the CPU's speed."""
    gc.disable()
    report = json.loads((folder / "report.json").read_bytes())
    start = time.monotonic()
    for path in folder.glob("records/*.jsonl"):
        for line in path.read_bytes().splitlines():
            json.loads(line)
    json.dumps(report)
    return time.monotonic() - start


def kib(process, *fields):
    try:
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0  # A fork may end at any moment.
    return sum(int(line.split()[1]) for line in lines if line.split(":")[0] in fields)


def peak_mib(process, running):
    """The process's memory, with what its forks do not share with it. Looking slows it, so this build is not timed."""
    peak = 0
    while not running.done():
        forks = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        peak = max(peak, kib(process, "Rss") + sum(kib(fork, "Private_Dirty", "Private_Clean") for fork in forks))
        time.sleep(0.01)
    running.result()
    own_peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return max(peak, int(own_peak[1])) / 1024


def new_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def measure(hosts):
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_fleet(Path(temporary), hosts)
        # A real run syncs each record as it saves it, so none is still being written while the report is built.
        os.sync()
        with new_process() as process:
            seconds = process.submit(build, folder).result()
            least = process.submit(json_alone, folder).result()
        with new_process() as process:
            mib = peak_mib(process.submit(os.getpid).result(), process.submit(build, folder))
        page_mib = (folder / "report.html").stat().st_size / 2**20
    print(
        f"{hosts:>6,} hosts, {hosts * 2 * len(WORKLOADS) * RUNS:>9,} samples: {seconds:.1f} s, "
        f"or {seconds / least:.1f} times their JSON alone; {mib:.0f} MiB in {processes_for(hosts)} processes; "
        f"report.html is {page_mib:.1f} MiB",
        flush=True,
    )
    return seconds, mib


def main():
    (small_seconds, _), (seconds, mib) = measure(SMALL), measure(LARGE)
    print(f"Ten times the hosts take {seconds / small_seconds:.1f} times the time.")
    met = seconds <= MOST_SECONDS and mib <= MOST_MIB and seconds / small_seconds <= MOST_GROWTH
    print(f"{'Met' if met else 'Missed'}: within {MOST_SECONDS} s and {MOST_MIB} MiB, at most {MOST_GROWTH} times.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
