# SPDX-License-Identifier: GPL-3.0-or-later
"""A draft from the recorded boots passes them, changes nothing, and fails every host that gets worse."""

import copy
import functools
import random

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._cmdline import TRIAL_MARKER
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.enforce.change import wanted_change
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.evaluate import evaluate
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.read.load import load_policy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._policy.situation import HostPolicy
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.publish import publish

from tests.support.fleets import Run
from tests.support.kernel_trees import COMPOSED, RECORDED, facts_of, gather, host_files, server
from tests.support.policy_support import CATALOGUE, NO_SMT, TODAY, boot

BOOTS = [(machine, line) for machine, known in RECORDED.items() for line in ("", *known["changes"])]
BOOTS += [(machine, "") for machine in COMPOSED]
RANKS = {"not_affected": 0, "mitigated": 0, "partial": 1, "vulnerable": 2, "unknown": 2, "unreported": 2}
booted = functools.cache(facts_of)


def lines_of(facts, **others):
    return boot(facts["kernel"]["cmdline"].removeprefix("console=ttyS0 quiet"), **others)


def drafted(folder, hosts, later=None):
    run = Run(playbook="audit").target("lost", status="unreachable")
    for name, facts in hosts.items():
        run.target(name, facts).find("facts", host=name)[0]["boot"] = lines_of(facts, **(later or {}))
    publish([run.save(folder)], folder, overrides={"draft_policy": True})
    text = (folder / "draft-policy.yml").read_text()
    loaded = load_policy(text, CATALOGUE)
    assert loaded["exceptions"] == [] and "approved_by" not in text
    policies = {name: HostPolicy(loaded, name, [], CATALOGUE, TODAY) for name in hosts}
    return " ".join(text.partition("\nrules:")[0].replace("#", " ").split()), policies


def assert_unchanged(policy, facts, lines):
    assert evaluate(policy, facts, lines)["findings"] == []
    change = wanted_change(policy, facts, lines, {})
    assert not (change["write"] or change["reboot"])


def worsenings(machine, line, chance):
    """Other boots of the machine with a lower state or a new off switch, and each protected status gone bad."""
    before = booted(machine, line)
    states = {name: RANKS[entry["state"]] for name, entry in before["vulnerabilities"].items()}
    for after in (booted(*other) for other in BOOTS if other[0] == machine):
        if any(RANKS[entry["state"]] > states[name] for name, entry in after["vulnerabilities"].items()):
            yield after
    protected = [name for name, rank in states.items() if rank < 2 and name != "old_microcode"]
    for name in chance.sample(protected, 2):
        after = facts_of(machine, line, **{name: chance.choice(["Vulnerable", "Unknown: something", None])})
        if name in after["vulnerabilities"]:
            yield after
    if "mitigations=off" not in line and before["architecture"] == "x86":
        yield facts_of(machine, line) | {"kernel": before["kernel"] | {"cmdline": f"mitigations=off {line}"}}


@pytest.mark.parametrize("seed", range(4))
def test_a_draft_holds_any_fleet_of_recorded_boots_to_what_it_has(tmp_path, seed):
    """Between them, the seeds take every boot."""
    chance = random.Random(seed)
    share = random.Random(0).sample(BOOTS, len(BOOTS))[seed::4]
    fleet = {f"host{number}": one for number, one in enumerate(share)}
    heading, policies = drafted(tmp_path, {name: booted(*one) for name, one in fleet.items()})
    caught = 0
    for name, (machine, line) in fleet.items():
        facts = booted(machine, line)
        assert_unchanged(policies[name], facts, lines_of(facts))
        for token in filter(CATALOGUE.lowers_protection, line.split()):
            assert any(item.startswith(token) and name in item for item in heading.split(" - ")), token
        worse = list(worsenings(machine, line, chance))
        for after in chance.sample(worse, min(len(worse), 8)):
            assert not evaluate(policies[name], after, lines_of(after))["passes"], (machine, line, after)
            caught += 1
    assert caught > 3 * len(fleet)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (server("06-6a-06", 0xD000404), server("06-6a-06", 0xD0003F5)),
        (server("17-31-00", 0x8301055, log=["Zenbleed: please update"]), server("17-31-00", 0x8301055, log=[])),
        (server("19-01-01", 0xA0011DB, smt="off", line="nosmt"), server("19-01-01", 0xA0011DB)),
        (server("19-01-01", 1, "fpu ssbd pti", line="pti=on"), server("19-01-01", 1)),
        (server("19-01-01", 1, "fpu ssbd hypervisor"), server("17-31-00", 1, "fpu ssbd hypervisor")),
        (server("19-01-01", 1, new_leak="Vulnerable"), server("19-01-01", 1, new_leak="Vulnerable", retbleed=None)),
        (server("19-01-01", 1), server("19-01-01", 1, new_leak="Vulnerable")),
    ],
)
def test_it_holds_what_no_state_of_a_known_status_file_shows(tmp_path, before, after):
    policy = drafted(tmp_path, {"web": before})[1]["web"]
    assert_unchanged(policy, before, lines_of(before))
    assert not evaluate(policy, after, lines_of(after))["passes"]


def test_a_host_that_gets_better_passes(tmp_path):
    policy = drafted(tmp_path, {"web": facts_of("skylake", "nopti", meltdown="Vulnerable")})[1]["web"]
    better = facts_of("skylake", "nosmt", **NO_SMT)
    assert evaluate(policy, better, lines_of(better))["passes"]


def test_the_top_lists_what_is_off_in_any_way_and_who_is_left_out(tmp_path):
    unsafe = facts_of("skylake", itlb_multihit="KVM: Vulnerable", **NO_SMT)
    in_trial = facts_of("skylake", f"mitigations=off {TRIAL_MARKER}=1")
    heading, policies = drafted(tmp_path, {"kvm": unsafe, "busy": in_trial}, {"template": "nopti"})
    assert_unchanged(policies["kvm"], unsafe, lines_of(unsafe, template="nopti"))
    assert "nopti in a later boot, which weakens meltdown. On 1 host: kvm" in heading
    assert "itlb_multihit is off by other means" in heading and "smt" in heading
    assert "in a trial: busy" in heading and "could not be read: lost" in heading and "mitigations=off" not in heading


def test_odd_names_and_cpus_stay_text(tmp_path):
    odd = copy.deepcopy(booted("skylake"))
    odd["cpu"]["vendor"] = "x' || `true` || '"
    hosts = {"no": odd, "a\nrules: []": booted("zen 2"), "1.10": gather(host_files("zen 2") | {"/proc/cpuinfo": ""})[0]}
    heading, policies = drafted(tmp_path, hosts)
    assert [evaluate(policies[name], facts, None)["passes"] for name, facts in hosts.items()] == [True, False, True]
    assert "cannot take their names: a rules: []" in heading


def test_a_large_fleet_of_few_kinds_has_a_short_draft(tmp_path):
    hosts = {f"web{number}": booted(("skylake", "zen 2")[number % 2]) for number in range(100)}
    drafted(tmp_path, hosts)
    assert len((tmp_path / "draft-policy.yml").read_text().splitlines()) < 50
