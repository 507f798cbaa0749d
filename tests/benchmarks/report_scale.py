# SPDX-License-Identifier: GPL-3.0-or-later
"""How long the report takes for a million samples, and how that grows: python -m tests.benchmarks.report_scale"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks" / "collections"))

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
    """Runs in a new process, so that the peak memory is this build's alone."""
    wall, cpu = time.monotonic(), time.process_time()
    summary(publish([folder], folder))
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.monotonic() - wall, time.process_time() - cpu, peak_mib


def measure(hosts):
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_fleet(Path(temporary), hosts)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            wall, cpu, peak_mib = process.submit(build, folder).result()
        page_mib = (folder / "report.html").stat().st_size / 2**20
    print(
        f"{hosts:>6,} hosts, {hosts * 2 * len(WORKLOADS) * RUNS:>9,} samples: {wall:.1f} s, {cpu:.1f} s of CPU, "
        f"{peak_mib:.0f} MiB at most; report.html is {page_mib:.1f} MiB",
        flush=True,
    )
    return wall, cpu, peak_mib


def main():
    small_wall, small_cpu, _ = measure(SMALL)
    wall, cpu, peak_mib = measure(LARGE)
    print(f"Ten times the hosts take {wall / small_wall:.1f} times the time, and {cpu / small_cpu:.1f} times the CPU.")
    met = wall <= MOST_SECONDS and peak_mib <= MOST_MIB and wall / small_wall <= MOST_GROWTH
    print(f"{'Met' if met else 'Missed'}: within {MOST_SECONDS} s and {MOST_MIB} MiB, at most {MOST_GROWTH} times.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
