# SPDX-License-Identifier: GPL-3.0-or-later
from itertools import pairwise

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.catalogue import Catalogue
from ansible_collections.specfleet.mitigations.plugins.module_utils._kernel.verify import failures, predict
from ansible_collections.specfleet.mitigations.plugins.module_utils._workloads.registry import check_options
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._experiment.study import (
    load_study,
    profiles_for,
)

from tests.support.kernel_trees import COMPOSED, RECORDED, facts_of
from tests.support.playbooks import ROOT

CATALOGUE = Catalogue()
GUEST = "7.3 Skylake-Server"


def plan(study, machine, line="", **changes):
    return profiles_for(load_study(study, CATALOGUE), facts_of(machine, line, **changes), CATALOGUE)


def steps(machine, line="", **changes):
    """What each rung adds to the one before."""
    lines = [profile["parameters"] for profile in plan("attribution", machine, line, **changes)[0].values()]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(lines))
    return [" ".join(later[len(earlier) :]) for earlier, later in pairwise(lines)]


def test_the_ready_studies_use_real_workloads_and_options():
    names = sorted(path.stem for path in ROOT.glob("studies/*"))
    booted = ["attribution", "compliance", "gds", "kpti", "noise", "retbleed", "retpoline", "smt"]
    assert names == sorted([*booted, "indirect_branch", "l1d_flush", "nx_huge_pages", "smt_run_time", "store_bypass"])
    for name in names:
        study = load_study(name, CATALOGUE)
        assert study["name"] == name
        for workload in study["workloads"]:
            options = dict(workload) if isinstance(workload, dict) else {"name": workload}
            assert check_options(options.pop("name"), options).keys() == options.keys()


@pytest.mark.parametrize(
    ("study", "machine", "line", "kept", "reason"),
    [
        ("gds", "skylake", "", "current gds_off", ""),
        ("gds", GUEST, "", "current", "A guest cannot switch GDS"),
        ("gds", "cascade lake", "", "current", "locked"),
        ("gds", "7.3 EPYC-Rome", "", "current", "not affected"),
        ("gds", "7.3 Skylake-Server,-hypervisor smt", "", "current", "microcode"),
        ("kpti", GUEST, "", "pti_on pti_off", ""),
        ("kpti", "7.3 EPYC-Rome", "", "pti_on pti_off", ""),
        ("kpti", "skylake", "mitigations=off", "", "overrides pti=on"),
        ("kpti", "graviton", "", "", "x86 only"),
        ("retbleed", "skylake", "", "current stuff retbleed_off unmitigated", ""),
        ("retbleed", GUEST, "", "current stuff unmitigated", "would change nothing"),
        ("retbleed", GUEST, "retbleed=stuff", "current retbleed_off unmitigated", "already boots with"),
        ("retbleed", "6.1 EPYC-Rome", "", "current retbleed_off unmitigated", "6.2"),
        ("retbleed", "cascade lake", "", "current unmitigated", "Enhanced IBRS"),
        ("retbleed", "7.3 Haswell", "", "", "not affected"),
        ("retpoline", "skylake", "", "retpoline ibrs spectre_v2_off", "needs Enhanced IBRS"),
        ("retpoline", "cascade lake", "", "retpoline eibrs spectre_v2_off", "replaces IBRS"),
        ("smt", "skylake", "", "current nosmt", ""),
        ("smt", GUEST, "", "", "not active"),
        ("noise", "z15", "", "current again", ""),
        ("attribution", GUEST, "mitigations=off", "current", "No mitigation"),
    ],
)
def test_facts_decide_what_is_booted(study, machine, line, kept, reason):
    profiles, skipped = plan(study, machine, line)
    assert " ".join(profiles) == kept
    assert bool(skipped) == bool(reason)
    assert all(reason in text for text in skipped.values())


def test_the_ladder_of_a_guest_includes_clearing_that_is_only_attempted():
    assert steps(GUEST) == [
        "pti=off",
        "mds=off mmio_stale_data=off",
        "indirect_target_selection=off",
        "spectre_v2=off",
        "nospectre_v1 mitigations=off",
    ]


@pytest.mark.parametrize(
    ("machine", "line", "changes", "step"),
    [
        ("skylake", "", {}, "mds=off tsx_async_abort=off mmio_stale_data=off"),
        ("cascade lake", "", {}, "spectre_bhi=off"),
        ("6.1 EPYC-Rome", "", {}, "retbleed=off spec_rstack_overflow=off"),
        (GUEST, "retbleed=stuff", {}, "retbleed=off indirect_target_selection=off"),
        ("skylake", "mitigations=auto,nosmt", {"smt": "off"}, "nosmt pti=off"),
        ("skylake", "", {"new_flaw": "Mitigation: Fences"}, "mitigations=off"),
        ("graviton", "", {}, "nospectre_v2 mitigations=off"),
        ("power9", "", {}, "nopti"),
    ],
)
def test_a_shared_mechanism_is_one_step(machine, line, changes, step):
    assert step in steps(machine, line, **changes)


def test_what_cannot_go_off_gets_no_step():
    last = plan("attribution", "cascade lake")[0]
    assert not [token for token in last["unmitigated"]["parameters"] if token.startswith(("gather", "retbleed", "tsx"))]
    assert last["no_spectre_v2"]["ladder"]["opens"] == ["spectre_v2", "retbleed"]


@pytest.mark.parametrize("machine", [*RECORDED, *COMPOSED])
def test_every_rung_is_valid_and_not_known_to_fail(machine):
    facts = facts_of(machine)
    for profile in profiles_for(load_study("attribution", CATALOGUE), facts, CATALOGUE)[0].values():
        assert failures(predict(CATALOGUE.validate(profile["parameters"]), facts, CATALOGUE)) == []


def test_a_profile_may_be_named_off(tmp_path):
    (tmp_path / "mine.yml").write_text("profiles:\n  on:\n  off: [{mitigations: off}]\nworkloads: syscall, pipe\n")
    assert load_study(tmp_path / "mine.yml", CATALOGUE)["workloads"] == ["syscall", "pipe"]
    assert plan(tmp_path / "mine.yml", GUEST)[0] == {
        "on": {"parameters": []},
        "off": {"parameters": ["mitigations=off"]},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be a mapping"),
        ("profile: {}", "Did you mean 'profiles'"),
        ("profiles: {a: ''}", "at least two"),
        ("profiles: {a: '', b: nosmt}", "needs 'workloads'"),
        ("profiles: {a: '', " + "b" * 65 + ": nosmt}", "1 to 64 characters"),
        ("profiles: {a: '', b: panic=0}", "sets panic= itself"),
        ("profiles: {a: '', b: rd.iscsi.password=a}", "holds a password"),
        ("profiles: {a: '', b: retbleeed=stuff}", "Did you mean 'retbleed=stuff'"),
        ("profiles: {a: nosmt}\nladder: true", "takes no parameters"),
        ("profiles: {a: '', b: ''}\nladder: perhaps", "true or false"),
        ("profiles: {a: '', b: ''}\nrequires: [{fact: smt.active}]", "one of is"),
        ("profiles: {a: '', b: ''}\nrequires: [{fact: smp.active, is: a, otherwise: b}]", "no fact"),
        ("requires: {fact: cpu.vendr, is_not: a, otherwise: b}", "Did you mean 'vendor'"),
        ("requires: {fact: vulnerabilities.mds.txt, lacks: a, otherwise: b}", "Did you mean 'text'"),
    ],
)
def test_mistakes_in_a_study_are_named(tmp_path, text, message):
    (tmp_path / "mine.yml").write_text(text)
    with pytest.raises(MitigationError, match=message):
        load_study(tmp_path / "mine.yml", CATALOGUE)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(MitigationError, match="Did you mean 'retbleed'"):
        load_study("retbled", CATALOGUE)
