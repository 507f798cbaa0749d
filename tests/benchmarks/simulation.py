# SPDX-License-Identifier: GPL-3.0-or-later
"""False alarms and coverage of the report's own code under seeded noise: python -m tests.benchmarks.simulation

The noise is assumed, not measured. On the log scale, boots vary by 1% and runs by 1.5%; drift is 0.5% a boot.
In the crossover, hosts differ by 3%, a host's period has a noise of 1.5%, and load moves all hosts by 5% a period.
"""

import math
import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[2] / "playbooks" / "collections"))

from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.schedules import InterleavedBoots
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.analyse.comparisons import compare
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.build import build_report
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.model import Cohort, Series
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.inputs import Inputs
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.read.series import read_boots

BOOT_NOISE, RUN_NOISE, DRIFT, EFFECT = 0.01, 0.015, 0.005, math.log(1.03)
HOST_SPREAD, PERIOD_NOISE, SWING, CROSSOVER_HOSTS, WIDEST_PERCENT = 0.03, 0.015, 0.05, 10, 1.7
TRIALS = 4000
DESIGNS = {"One host, 4 rounds": (1, 4), "Cohort of 4, 2 rounds": (4, 2), "Cohort of 10, 1 round": (10, 1)}
CONTRAST = {"reference": "A", "profile": "B", "relation": "less_protected"}
METRIC = {"name": "rate", "unit": "", "better": "higher", "primary": True}


class Rates(NamedTuple):
    """In percent: alarms between identical profiles, then coverage and detection of a true 3%."""

    false_alarms: float
    coverage: float
    power: float

    def hold(self, trials):
        """Within four standard errors of 5% and 95%. Opposite orders make a drifting cohort a little cautious."""
        reach = 400 * math.sqrt(0.05 * 0.95 / trials)
        return 4.3 - reach < self.false_alarms < 5 + reach and 95 - reach < self.coverage < 95.7 + reach


def runs_of_a_boot(noise, score, runs):
    level = score + noise.gauss(0, BOOT_NOISE)
    return [1000 * math.exp(level + noise.gauss(0, RUN_NOISE)) for _ in range(runs)]


def experiment(noise, hosts, rounds, effect, drift):
    """From the schedule, through records and scoring, to the row that the report would show."""
    members = []
    for position in range(hosts):
        boots, measurements = [], []
        for number, profile in enumerate(InterleavedBoots().order("AB", position, rounds), 1):
            values = runs_of_a_boot(noise, effect * (profile == "B") + drift * number, 5)
            boots.append({"boot": number, "boot_id": number, "profile": profile})
            metrics = [{**METRIC, "values": values}]
            measurements.append({"boot_id": number, "workload": "work", "metrics": metrics})
        members.append(Series(f"host{position}", "cohort", {"design": "interleaved"}, None, False))
        read_boots(members[-1], boots, measurements, lambda value: value)
    (row,) = compare(Cohort("cohort", members), [CONTRAST], 1.0).deciding().comparisons
    return row


def simulate(hosts, rounds, drift, trials):
    noise = random.Random(f"{hosts} {rounds} {drift}")
    same = [experiment(noise, hosts, rounds, 0, drift) for _ in range(trials)]
    return rates_of(same, [experiment(noise, hosts, rounds, EFFECT, drift) for _ in range(trials)])


def rates_of(same, apart):
    trials = len(same)
    return Rates(
        100 * sum(row["q_value"] < 0.05 for row in same) / trials,
        100 * sum(row["interval_percent"][0] <= 3 <= row["interval_percent"][1] for row in apart) / trials,
        100 * sum(row["verdict"] == "faster" for row in apart) / trials,
    )


def imported_crossover(noise, effect, column, path):
    """From a CSV file to the row of report.json. The import ignores the periods unless their `column` is period."""
    swings = [noise.gauss(0, SWING) for _ in range(2)]
    lines = [f"host,profile,boot,workload,metric,better,value,{column}"]
    for host in range(CROSSOVER_HOSTS):
        level = noise.gauss(0, HOST_SPREAD)
        for period, profile in enumerate("BA" if host % 2 else "AB"):
            cost = math.exp(level + swings[period] - effect * (profile == "B") + noise.gauss(0, PERIOD_NOISE))
            lines.append(f"host{host},{profile},{period + 1},web,cpu_per_request,lower,{cost},{period + 1}")
    path.write_text("\n".join(lines))
    return build_report(Inputs([path]), {})[0]["comparisons"][0]


def simulate_crossover(column, trials):
    """The rates, and the median half-width of the interval in percent."""
    noise = random.Random("crossover")
    with tempfile.TemporaryDirectory() as folder:
        same, apart = (
            [imported_crossover(noise, effect, column, Path(folder, "samples.csv")) for _ in range(trials)]
            for effect in (0, EFFECT)
        )
    half_width = statistics.median((high - low) / 2 for low, high in (row["interval_percent"] for row in same))
    return rates_of(same, apart), half_width


def ten_runs_in_one_boot(drift, trials):
    """The usual practice, which this collection does not follow: one boot of each, and Welch's t over the runs."""
    noise = random.Random(f"naive {drift}")

    def welch(effect):
        sides = [
            [[math.log(value) for value in runs_of_a_boot(noise, score, 10)] for _ in range(trials)]
            for score in (effect + drift, 0)
        ]
        return stats.ttest_ind(*sides, axis=1, equal_var=False)

    same, apart = welch(0), welch(EFFECT)
    low, high = apart.confidence_interval()
    return Rates(
        100 * (same.pvalue < 0.05).mean(), 100 * ((low <= EFFECT) & (high >= EFFECT)).mean(), 100 * (low > 0).mean()
    )


def main():
    print(f"{TRIALS:,} trials a cell; percentages without / with drift.")
    print(f"{'':<24}{'False alarms':>14}{'95% coverage':>14}{'Finds 3%':>14}")

    def show(name, cells):
        print(f"{name:<24}" + "".join(f"{f'{a:.1f} / {b:.1f}':>14}" for a, b in zip(*cells, strict=True)), flush=True)

    show("Ten runs in one boot", [ten_runs_in_one_boot(drift, TRIALS) for drift in (0, DRIFT)])
    met = True
    for name, design in DESIGNS.items():
        cells = [simulate(*design, drift, TRIALS) for drift in (0, DRIFT)]
        show(name, cells)
        met = met and all(rates.hold(TRIALS) for rates in cells)
    print(f"A crossover of {CROSSOVER_HOSTS} hosts, from CSV:")
    for name, column in (("Without its periods", "ignored"), ("With the column period", "period")):
        rates, half_width = simulate_crossover(column, TRIALS)
        print(f"{name:<24}" + "".join(f"{rate:>14.1f}" for rate in rates) + f"   median interval ±{half_width:.2f}%")
    met = met and rates.hold(TRIALS) and half_width <= WIDEST_PERCENT
    target = f"about 5% false alarms, about 95% coverage, and at most ±{WIDEST_PERCENT}% for the crossover"
    print(f"{'Met' if met else 'Missed'}: {target}.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
