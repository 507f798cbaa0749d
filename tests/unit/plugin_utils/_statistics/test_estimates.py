# SPDX-License-Identifier: GPL-3.0-or-later
"""SciPy and NumPy are the oracles."""

import math
import random

import numpy
import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._statistics import estimates, student, verdicts
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._statistics.estimates import Estimate
from scipy import stats

from tests.benchmarks import simulation


def noise(count, seed):
    generator = random.Random(seed)
    return [generator.gauss(0.01, 0.02) for _ in range(count)]


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 5, 9, 30, 999, 9998])
def test_students_t(degrees):
    assert student.critical_value(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=1e-9)
    for t in (0, 0.3, -2.1, 7, 400):
        assert student.two_sided_probability(t, degrees) == pytest.approx(2 * stats.t.sf(abs(t), degrees), abs=1e-11)


def test_a_score_leaves_out_the_best_and_worst_run_and_needs_three():
    assert estimates.boot_score([1, 4, 1e9, 16, 8], "higher") == pytest.approx(math.log(8))
    assert estimates.boot_score([2, None, 5, 3], "lower") == pytest.approx(-math.log(3))
    assert estimates.boot_score([2, None, 5], "higher") is None


def test_a_worked_example():
    values = [100, 96.5, 97.4, 101, 97.9, 100.6, 101.9, 98.1]
    sides = [{x: math.log(values[x]) for x, name in enumerate("ABBABAAB") if name == side} for side in "AB"]
    estimate = estimates.host_estimate(*sides)
    assert (*estimate, estimate.probability()) == pytest.approx((-0.034283, 0.003184, 5, 0.000120), abs=1e-6)
    assert [round(verdicts.change_percent(end), 3) for end in estimate.interval()] == [-4.158, -2.576]


@pytest.mark.parametrize("order", ["ABBA", "ABBABAAB", "AAAABBBB", "AB.A.BBA..B"])
def test_a_host_estimate_is_least_squares_with_a_drift(order):
    boots = [(x, name, score) for x, (name, score) in enumerate(zip(order, noise(len(order), order), strict=True))]
    boots = [boot for boot in boots if boot[1] != "."]
    matrix = numpy.array([[1, name == "B", x] for x, name, _ in boots])
    fit, squares, *_ = numpy.linalg.lstsq(matrix, [score for *_, score in boots], rcond=None)
    error = math.sqrt(squares[0] / (len(boots) - 3) * numpy.linalg.inv(matrix.T @ matrix)[1, 1])
    sides = [{x: score for x, name, score in boots if name == side} for side in "AB"]
    assert estimates.host_estimate(*sides) == pytest.approx((fit[1], error, len(boots) - 3))


def test_no_interval_without_replication_or_variation():
    assert estimates.host_estimate({1: 0.0}, {2: 0.5, 3: 0.7}) == (0.6, None, 0)
    assert estimates.cohort_estimate([0.1, 0.3]).interval() is None
    assert estimates.cohort_estimate([0.1] * 7).interval() is None
    assert estimates.host_estimate({1: 0.1, 4: 0.1}, {2: 0.3, 3: 0.3}).interval() is None


def test_a_tool_that_prints_coarsely_is_not_taken_for_precise():
    step = estimates.printed_step([12.0, 12.0, 13.0, 13.0])
    assert step == 1 / 12.5
    assert estimates.printed_step([math.pi]) == 0
    estimate = estimates.host_estimate({1: 0.1, 4: 0.1}, {2: 0.3, 3: 0.3}, step)
    assert estimate.error == pytest.approx(step / math.sqrt(12))


@pytest.mark.parametrize("count", [3, 4, 50])
def test_cohort_and_before_after_estimates_are_t_tests(count):
    one, other = noise(count, 1), noise(count + 2, 2)
    for ours, theirs in (
        (estimates.cohort_estimate(one), stats.ttest_1samp(one, 0)),
        (estimates.unpaired_estimate(one, other), stats.ttest_ind(other, one)),
    ):
        assert (*ours.interval(), ours.probability()) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_benjamini_hochberg():
    probabilities = [min(1, abs(value) * 9) for value in noise(25, 3)] + [0.01, 0.01, 1]
    untested, *adjusted = verdicts.adjusted([None, *probabilities])
    assert untested is None
    assert adjusted == pytest.approx(stats.false_discovery_control(probabilities))


@pytest.mark.parametrize(
    ("difference", "error", "q_value", "reference_pays", "expected"),
    [
        (0.3, None, None, False, "unreplicated"),
        (0.005, 0.001, 0.001, False, "negligible"),
        (0.03, 0.005, 0.01, False, "faster"),
        (-0.03, 0.005, 0.01, False, "slower"),
        (-0.03, 0.005, 0.06, False, "inconclusive"),
        (0.02, 0.012, 0.2, False, "costs_under_margin"),
        (0.02, 0.012, 0.2, True, "inconclusive"),
        (-0.02, 0.012, 0.2, True, "costs_under_margin"),
    ],
)
def test_verdicts(difference, error, q_value, reference_pays, expected):
    assert verdicts.verdict(Estimate(difference, error, 30), q_value, 1.0, reference_pays) == expected


def test_a_cost_and_a_gain_are_one_result():
    assert round(verdicts.cost_percent(math.log(1.41))) == 29


@pytest.mark.parametrize("drift", [0, simulation.DRIFT])
@pytest.mark.parametrize(("hosts", "rounds"), [(1, 4), (6, 1)])
def test_false_alarms_and_coverage_are_near_their_nominal_rates(hosts, rounds, drift):
    rates = simulation.simulate(hosts, rounds, drift, trials=250)
    assert rates.hold(250), rates
    assert rates.power > 70


def test_ten_runs_in_one_boot_would_not_be():
    assert simulation.ten_runs_in_one_boot(0, 250).false_alarms > 25


@pytest.mark.parametrize(
    ("changed", "controls", "their_noise"), [(3, 1, 1), (3, 3, 1), (10, 2, 1), (2, 10, 0.2), (3, 10, 0.2), (4, 4, 2)]
)
def test_an_interval_against_controls_holds_the_truth(changed, controls, their_noise):
    """Hosts that an update rebooted may scatter more than controls that stayed up."""
    noise, held = random.Random(changed * controls), 0
    for _ in range(2000):
        drift = noise.gauss(0, 5)
        groups = (
            [drift - 5 + noise.gauss(0, 1) for _ in range(changed)],
            [drift + noise.gauss(0, their_noise) for _ in range(controls)],
        )
        low, high = estimates.controlled_estimate(*groups).interval()
        held += low <= -5 <= high
    assert 0.94 <= held / 2000 < 0.995
