# SPDX-License-Identifier: GPL-3.0-or-later
"""A sample of the fault sweep. tests/benchmarks/fault_sweep.py runs it whole, and tells the story of any one seed."""

import itertools

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._boot.stack import BootStack
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import left, steps

from tests.simulation.sweep import draw, run_case


@pytest.mark.parametrize("seed", [*range(45), 54, 55, 56, 72, 75])
def test_no_fault_strands_a_host(seed):
    run_case(seed)


@pytest.mark.parametrize(
    ("kind", "place", "name", "faulty", "complaint"),
    [
        ("failing_hook", steps, "mark_drained", lambda *_: None, "drained unmarked|not given back"),
        ("failing_hook", left, "is_drained", lambda _: False, "the report says|The job passed"),
        ("power_cut", BootStack, "clean_up", lambda _: [], "still has"),
    ],
    ids=["no mark", "mark not read", "no cleaning"],
)
def test_the_sweep_finds_a_fault_that_is_put_back(monkeypatch, kind, place, name, faulty, complaint):
    seeds = list(itertools.islice((seed for seed in range(0, 9000, 9) if draw(seed)[1].kind == kind), 20))
    monkeypatch.setattr(place, name, faulty)

    with pytest.raises(AssertionError, match=complaint):
        for seed in seeds:
            run_case(seed)
