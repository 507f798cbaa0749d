# SPDX-License-Identifier: GPL-3.0-or-later
import itertools
from collections import Counter

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment import cohorts, schedules
from scipy import stats

from tests.support.fleets import make_facts

INTERLEAVED = schedules.InterleavedBoots()


def test_two_profiles_alternate_and_neighbours_run_the_opposite_order():
    assert "".join(INTERLEAVED.order("AB", 0, 6)) == "ABBABAABABBA"
    assert "".join(INTERLEAVED.order("AB", 1, 6)) == "BAABABBABAAB"


@pytest.mark.parametrize("orders", ["AB BA", "ABC CBA BCA ACB CAB BAC", "ABDC CDBA BCAD DACB"])
def test_hosts_take_the_williams_orders_in_turn(orders):
    expected = orders.split()
    assert ["".join(INTERLEAVED.order(sorted(expected[0]), host, 1)) for host in range(len(expected))] == expected


@pytest.mark.parametrize("count", range(2, 9))
def test_each_profile_follows_each_other_equally_often_and_has_the_same_mean_place(count):
    profiles = "ABCDEFGH"[:count]
    orders = [INTERLEAVED.order(profiles, host, 1) for host in range(2 * count)]
    followers = Counter(pair for order in orders for pair in itertools.pairwise(order))
    assert len(followers) == count * (count - 1) and len(set(followers.values())) == 1
    schedule = INTERLEAVED.order(profiles, 3, 4)
    assert len({sum(place for place, name in enumerate(schedule) if name == one) for one in profiles}) == 1


def test_the_shuffle_depends_on_the_names_alone():
    hosts = [f"web{number:02}" for number in range(20)]
    assert schedules.shuffled(hosts) == schedules.shuffled(reversed(hosts)) != hosts
    assert sorted(schedules.shuffled(hosts)) == hosts


def test_a_sample_is_stable_and_only_newcomers_can_displace_its_hosts():
    hosts = [f"web{number}" for number in range(100)]
    chosen = schedules.sample(hosts, 10)
    assert len(chosen) == 10 and chosen == schedules.sample(reversed(hosts), 10)
    grown = schedules.sample([*hosts, "new1", "new2"], 10)
    assert set(grown) <= {*chosen, "new1", "new2"}
    assert schedules.sample(hosts[:3], 10) == hosts[:3]


def test_rounds_fall_as_the_cohort_grows():
    assert [INTERLEAVED.default_rounds(size) for size in (1, 3, 4, 5, 900)] == [4, 4, 2, 1, 1]


def test_expected_precision():
    assert INTERLEAVED.expected_half_width(2, 1) is None
    assert INTERLEAVED.expected_half_width(1, 4) == pytest.approx(stats.t.ppf(0.975, 5) * 1.25 * (2 / 4) ** 0.5)
    assert INTERLEAVED.expected_half_width(10, 2) == pytest.approx(stats.t.ppf(0.975, 9) * 1.25 * (2 / 20) ** 0.5)


def test_the_default_cohort_tells_microcode_apart_except_in_guests():
    def name(**facts):
        return cohorts.planning_cohort(make_facts(**facts), [], [])

    assert (
        name(model="Intel(R) Xeon(R)  Gold")
        == "Intel Xeon Gold stepping 4, microcode 0x2007006, Linux 6.1.0-28, SMT off"
    )
    assert (
        len({name(), name(microcode="0x1"), name(kernel="6.6"), name(virtual="guest"), name(virtual="emulated")}) == 5
    )
    assert name(virtual="guest") == name(virtual="guest", microcode="0x1")


def test_users_choose_facts_and_groups():
    keys = ["cpu.vendor", "group:rack*", "group:db", "kernel.release", "vulnerabilities.mds.state"]
    cohorts.check_cohort_keys([*keys, "default", "groups"])
    assert cohorts.planning_cohort(make_facts(), ["all", "web", "rack7"], keys) == (
        "GenuineIntel, rack7, not in db, kernel.release 6.1.0-28, vulnerabilities.mds.state mitigated"
    )
    assert cohorts.planning_cohort({}, ["all", "web", "eu"], ["groups"]) == "eu+web"


@pytest.mark.parametrize(
    ("key", "hint"), [("kernel.relase", "'kernel.release'"), ("web", "group:NAME"), ("group:", "NAME")]
)
def test_a_bad_cohort_key_is_explained(key, hint):
    with pytest.raises(MitigationError, match=hint):
        cohorts.check_cohort_keys([key])
