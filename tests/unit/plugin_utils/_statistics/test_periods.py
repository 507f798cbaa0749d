# SPDX-License-Identifier: GPL-3.0-or-later
"""SciPy and NumPy are the oracles."""

import random

import numpy
import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._statistics.periods import Cell, period_estimate
from scipy import stats

from tests.benchmarks import simulation

LAYOUTS = {
    "four periods": "ABBA BAAB ABBA BAAB ABBA BAAB",
    "three profiles": "ABC BCA CAB ACB BAC CBA",
    "missing cells": "AB.A BAAB .BBA BA.. ABBA B.AB A..B BAAB",
    "controls": "AB AB AB AA AA AA",
    "one by one": "ABBB AABB AAAB ABBB AABB AAAB",
    "two crossovers": "AB.. BA.. AB.. ..AB ..BA ..BA",
}


def scores(layout, noise, effect=0.0, spread_of_effect=0.0):
    """A layout has a word for each host, with a letter for each period."""
    periods, hosts = [noise.gauss(0, 5) for _ in range(9)], []
    for word in layout.split():
        level, gains = noise.gauss(0, 3), {"A": 0, "B": noise.gauss(effect, spread_of_effect), "C": -7}
        cells = [(place, profile) for place, profile in enumerate(word) if profile != "."]
        hosts.append({Cell(str(at), name): level + periods[at] + gains[name] + noise.gauss(0, 1) for at, name in cells})
    return hosts


@pytest.mark.parametrize(("first", "second"), [(2, 2), (5, 5), (3, 1), (2, 7)])
def test_two_periods_are_half_the_two_sample_t_of_the_period_differences(first, second):
    hosts = scores("AB " * first + "BA " * second, random.Random(first), 2)
    differences = [later - earlier for earlier, later in map(dict.values, hosts)]
    theirs = stats.ttest_ind(differences[:first], differences[first:])
    ours = period_estimate(hosts, "A", "B")
    assert ours.interval() == pytest.approx([end / 2 for end in theirs.confidence_interval()])
    assert (ours.probability(), ours.degrees) == pytest.approx((theirs.pvalue, first + second - 2))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_least_squares_with_terms_for_hosts_and_periods(layout):
    hosts = scores(LAYOUTS[layout], random.Random(layout))
    cells = [(number, *cell, score) for number, host in enumerate(hosts) for cell, score in host.items()]
    matrix = [
        [name == "B", name == "C", *(period == one for one in "0123"), *(host == one for one in range(len(hosts)))]
        for host, period, name, _ in cells
    ]
    fit = numpy.linalg.lstsq(numpy.array(matrix, float), [cell[-1] for cell in cells], rcond=None)[0]
    assert period_estimate(hosts, "A", "B").difference == pytest.approx(fit[0])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_interval_holds_the_truth_even_if_hosts_gain_differently(layout):
    noise = random.Random(layout)
    intervals = [period_estimate(scores(LAYOUTS[layout], noise, 2, 1), "A", "B").interval() for _ in range(600)]
    assert 0.92 < sum(low <= 2 <= high for low, high in intervals) / 600 < 0.985


@pytest.mark.parametrize("layout", ["AB AB AB AB", "AABB AABB A..B .AB.", "AB.. AB.. ..BA ..BA", "AA AA BB BB", "AB"])
def test_there_is_no_estimate_where_the_period_could_be_the_cause(layout):
    assert period_estimate(scores(layout, random.Random(1)), "A", "B") is None


@pytest.mark.parametrize("layout", ["AB BA", "AB BA AB", "AB BA AB A. .B", "ABBA BAAB"])
def test_an_interval_needs_four_hosts(layout):
    assert period_estimate(scores(layout, random.Random(1)), "A", "B").interval() is None


def test_the_simulated_crossover_keeps_its_rates():
    rates, half_width = simulation.simulate_crossover("period", 100)
    assert rates.hold(100) and half_width < simulation.WIDEST_PERCENT, (rates, half_width)
