# SPDX-License-Identifier: GPL-3.0-or-later
"""How often identical profiles are called different on this CPU: python -m tests.benchmarks.real_noise [STUDIES]

Each study is a run-time study with the same switch in both profiles, through the real runner, schedule and report.
"""

import os
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks" / "collections"))

from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.runner import measure
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.schedules import InterleavedBoots
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.comparisons import compare
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.model import Cohort, Series
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.series import read_boots

WORKLOADS = ("interpreter", "syscall", "context_switch")
# The least that the variables allow, which is the noisiest.
RUNS, SECONDS = 3, 0.1
MOST_PERCENT = 8
CONTRAST = {"reference": "A", "profile": "B", "relation": "identical"}


def study(position, protections):
    periods, measurements = [], []
    for number, profile in enumerate(InterleavedBoots().order("AB", position, InterleavedBoots().default_rounds(1)), 1):
        periods.append({"boot": number, "period": str(number), "profile": profile})
        for workload in WORKLOADS:
            figures = measure(workload, {}, RUNS, SECONDS, protections=protections)
            assert "error" not in figures, figures
            measurements.append({"period": str(number), "workload": workload, **figures})
    series = Series("this machine", "cohort", {}, None, False)
    read_boots(series, periods, measurements, lambda value: value)
    return compare(Cohort("cohort", [series]), [CONTRAST], 1.0).comparisons


def main(studies=68):
    switched = {"store_bypass": "off"}
    protections = {} if "error" in measure("syscall", {}, 1, SECONDS, protections=switched) else switched
    rows, loads = [], []
    for position in range(studies):
        rows += study(position, protections)
        loads.append(os.getloadavg()[0])
    excluding = sum(row["p_value"] < 0.05 for row in rows)
    called = sum(row["verdict"] in ("faster", "slower") for row in rows)
    width = statistics.median((row["interval_percent"][1] - row["interval_percent"][0]) / 2 for row in rows)
    print(f"{len(rows)} comparisons, at a mean load of {statistics.mean(loads):.1f} on {os.cpu_count()} CPUs.")
    print(f"Called different: {called} ({100 * called / len(rows):.1f}%).")
    print(f"The 95% interval leaves out zero: {excluding} ({100 * excluding / len(rows):.1f}%).")
    print(f"The median interval is ±{width:.1f}%.")
    met = 100 * excluding / len(rows) <= MOST_PERCENT
    print(f"{'Met' if met else 'Missed'}: at most {MOST_PERCENT}% of each.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
