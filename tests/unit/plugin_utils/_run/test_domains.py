# SPDX-License-Identifier: GPL-3.0-or-later
"""No failure domain has more hosts out of service than it can spare, and batches are as full as that allows."""

import re
from collections import Counter

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs import domains
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.rollout.domains import limits_of, pack
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulation.fleet import hooks
from tests.simulation.racks import ENFORCE, MEASURE, RackedFleet

NAMES = "uvwxyz"


@settings(max_examples=300)
@given(
    memberships=st.lists(st.lists(st.sampled_from(NAMES), unique=True, max_size=3), max_size=40),
    room=st.fixed_dictionaries({name: st.integers(-1, 4) for name in NAMES}),
    at_once=st.integers(1, 8),
)
def test_batches_keep_to_their_limits_and_are_full_otherwise(memberships, room, at_once):
    hosts = {f"host{number}": own for number, own in enumerate(memberships)}

    def is_allowed(batch):
        taken = Counter(domain for name in batch for domain in hosts[name])
        return len(batch) <= at_once and all(number <= room[domain] for domain, number in taken.items())

    batches = pack(hosts, room, at_once)

    assert sorted(name for batch in batches for name in batch) == sorted(name for name in hosts if is_allowed([name]))
    for number, batch in enumerate(batches):
        assert batch and is_allowed(batch)
        assert not any(is_allowed([*batch, name]) for later in batches[number + 1 :] for name in later)


@pytest.mark.parametrize(
    ("sizes", "at_once", "batches"), [((4, 4, 4), 2, 6), ((1, 1, 1, 3), 2, 3), ((20,) * 100, 30, 67)]
)
def test_racks_take_no_more_batches_than_they_must(sizes, at_once, batches):
    hosts = {f"{rack}-{number}": [rack] for rack, size in enumerate(sizes) for number in range(size)}
    assert len(pack(hosts, dict.fromkeys(range(len(sizes)), 1), at_once)) == batches


def test_hosts_without_domains_keep_the_inventorys_order():
    assert pack({name: [] for name in "edcba"}, {}, 2) == [["e", "d"], ["c", "b"], ["a"]]


def test_a_percentage_is_rounded_down_to_at_least_one_and_the_strictest_limit_holds():
    memberships = [[("api", "25%"), ("db", "10%")]] * 9 + [[("api", "50%"), ("api", "3")]] * 2
    assert limits_of(memberships) == {"api": 2, "db": 1}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (None, []),
        (" ", []),
        (7, [("7", "1")]),
        ("eu-west:a", [("eu-west:a", "1")]),
        ("rack-1, api\r\n", [("rack-1", "1"), ("api", "1")]),
        (["rack-1", {"api": "25 %"}], [("rack-1", "1"), ("api", "25%")]),
        ({"rack-1": 2, "api": "25%"}, [("rack-1", "2"), ("api", "25%")]),
        ('{"rack-1": 2}', [("rack-1", "2")]),
        ("rack-1: 2\r\napi: 25%\r\n", [("rack-1", "2"), ("api", "25%")]),
    ],
)
def test_domains_as_people_write_them(typed, meant):
    assert domains.parse(typed) == meant


@pytest.mark.parametrize(
    "typed",
    [
        {"api": 0},
        {"api": "120%"},
        {"api": "half"},
        {"api": None},
        [None],
        [""],
        [["a"]],
        True,
        "api=2",
        "rack-1, api: 2",
        "{{ a }}",
    ],
)
def test_what_could_mean_something_else_is_refused(typed):
    with pytest.raises(MitigationError):
        domains.parse(typed)


def test_a_bad_domain_is_named_before_any_host_is_touched(tmp_path):
    fleet = RackedFleet(tmp_path, a="r1", b={"r1": "none"})

    done = fleet.run("enforce", **ENFORCE).failed()

    assert done.says("For b: mitigation_failure_domains: the limit of 'r1' must be") and not fleet["a"].calls


@pytest.mark.parametrize(
    ("verb", "variables"), [("enforce", ENFORCE), ("rollback", {"reboot_ok": True}), ("ab", MEASURE)]
)
def test_a_tier_and_its_racks_are_spared_together(tmp_path, verb, variables):
    tier = {"api": "50%"}
    fleet = RackedFleet(tmp_path, a=["r1", tier], b=["r1", tier], c=["r2", tier], d=["r3", tier], e="r4", f=None)
    if verb == "rollback":
        fleet.run("enforce", folder="earlier", serial=6, **ENFORCE).succeeded()

    fleet.run(verb, serial=4, **variables, **hooks(tmp_path)).succeeded()

    assert all(calls for calls in fleet.hook_calls.values())
    assert (fleet.most_out("ab"), fleet.most_out("abcd")) == (1, 2) and fleet.most_out("abcdef") in (3, 4)


def test_a_restore_reboots_the_hosts_of_a_rack_in_turn(tmp_path):
    fleet = RackedFleet(tmp_path, a="r1", b="r1", c="r2")
    fleet.dies_in = "health"
    fleet.run("ab", serial=3, failure_domains="", **MEASURE, **hooks(tmp_path))
    fleet.dies_in = None
    fleet.wait(86400)
    fleet.forget_outages()

    fleet.run("restore", serial=3, reboot_ok=True, **hooks(tmp_path)).succeeded()

    assert (fleet.most_out("ab"), fleet.most_out("abc")) == (1, 2)
    assert not any("specfleet" in host.line for host in fleet.values())


def left_drained(tmp_path):
    fleet = RackedFleet(tmp_path, a="r1", b="r1", c="r2", d="r2")
    fleet.failing_hooks = {"undrain": lambda *_: True}
    fleet.run("enforce", limit=["a"], **ENFORCE, **hooks(tmp_path)).failed()
    fleet.failing_hooks = {}
    return fleet


def test_a_host_that_was_left_drained_returns_before_its_rack_goes_on(tmp_path):
    fleet = left_drained(tmp_path)

    fleet.run("enforce", folder="fresh", serial=4, **ENFORCE, **hooks(tmp_path)).succeeded()

    assert fleet.most_out("ab") == 1 and fleet.changed() == "abcd"


def test_a_host_that_stays_out_holds_up_its_own_rack_alone(tmp_path):
    fleet = left_drained(tmp_path)

    done = fleet.run("enforce", limit=["b", "c", "d"], canaries="b", serial=4, **ENFORCE, **hooks(tmp_path)).failed()

    assert fleet.changed() == "acd"
    assert re.search(r"Canaries: [cd]\n", done.output) and done.says("Held up: b: Its failure domain r1")
    assert "domain r1 can spare no host, with a out of service" in done.report["hosts"]["b"]["reason"]


@pytest.mark.parametrize("cause", ["unreachable", "limit"])
def test_a_host_that_cannot_be_read_counts_by_the_last_run_that_could(tmp_path, cause):
    fleet = left_drained(tmp_path)
    variables = ENFORCE | hooks(tmp_path)
    hide = {"unreachable": lambda: fleet["a"].inject(down=True), "limit": lambda: ["b", "c", "d"]}[cause]

    fleet.run("enforce", folder="second", limit=hide(), **variables)
    assert fleet.changed() == "acd"

    fleet["a"].inject()
    fleet.wait(60)
    fleet.run("restore", folder="restore", reboot_ok=True, **hooks(tmp_path)).succeeded()
    fleet.run("enforce", folder="third", limit=hide(), **variables)
    assert fleet.changed() == "abcd"


def test_a_host_that_another_run_has_in_hand_counts_too(tmp_path):
    fleet = RackedFleet(tmp_path, a="r1", b="r1", c="r2")
    fleet.dies_in = "health"
    fleet.run("ab", folder="theirs", limit=["a"], **MEASURE, **hooks(tmp_path))
    fleet.dies_in = None

    fleet.run("ab", serial=3, **MEASURE, **hooks(tmp_path)).succeeded()

    assert not fleet["b"].boots and fleet["c"].boots


def test_a_change_that_needs_no_reboot_waits_for_no_rack(tmp_path):
    fleet = left_drained(tmp_path)

    done = fleet.run("enforce", limit=["b"], policy=ENFORCE["policy"], stage=True)

    assert done.records("b", "change")[-1]["result"] == "staged"
