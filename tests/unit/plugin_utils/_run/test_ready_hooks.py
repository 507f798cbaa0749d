# SPDX-License-Identifier: GPL-3.0-or-later
"""Which task files run, in which order and with what. tests/hooks runs them against the real services."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.module_utils._trial import left
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.ready_hooks import options_for
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._inputs.settings import settings_from

from tests.simulation.fleet import hooks
from tests.simulation.in_process import QuickFleet
from tests.support import boot_trees
from tests.support.playbooks import ROOT

SELF_TEST = {"reboot_ok": True, "self_test": True}
HAPROXY = {"name": "haproxy", "balancers": "localhost"}
ALERTS = {"name": "alertmanager", "url": "http://alerts.invalid"}
KUBERNETES = {"name": "kubernetes", "kubectl": sys.executable}


class Watched(QuickFleet):
    """Notes each task file as `haproxy drain` or `own drain`, and fails those in `failing`."""

    failing = ()

    def hook_file(self, name, file, boot):
        folder, phase = Path(file).parent, Path(file).stem
        self.hook_calls[name].append(f"{folder.name if folder.parent.name == 'hooks' else 'own'} {phase}")
        return self.hook_calls[name][-1] not in self.failing


def parsed(given):
    return settings_from({"hooks": given}, "restore", ["lb1", "lb2"])["hooks"]


def test_the_silence_is_outermost_and_the_users_files_innermost(tmp_path):
    fleet = Watched(tmp_path, "a")

    fleet.run("ab", hooks=[HAPROXY, KUBERNETES, ALERTS], **hooks(tmp_path), **SELF_TEST).succeeded()

    order = ["alertmanager", "haproxy", "kubernetes", "own"]
    assert fleet.hook_calls["a"] == [
        *(f"{name} check" for name in order[:3]),
        *(f"{name} drain" for name in order),
        *["alertmanager health", "kubernetes health", "own health"] * 2,
        *(f"{name} undrain" for name in reversed(order)),
    ]


def test_a_drain_that_fails_part_way_is_undone_by_every_hook(tmp_path):
    fleet = Watched(tmp_path, "a")
    fleet.failing = ["haproxy drain"]

    done = fleet.run("ab", hooks=[HAPROXY, KUBERNETES, ALERTS], **SELF_TEST)

    assert fleet.hook_calls["a"][-4:] == [
        "haproxy drain",
        "kubernetes undrain",
        "haproxy undrain",
        "alertmanager undrain",
    ]
    assert not fleet["a"].boots and not done.report["hosts"]["a"]["left"]


def test_a_host_whose_hooks_would_not_work_is_left_alone(tmp_path):
    fleet = Watched(tmp_path, "a", "b", variables={"a": {"mitigation_hooks": [HAPROXY]}})
    fleet.failing = ["haproxy check"]

    done = fleet.run("ab", **SELF_TEST).failed()

    assert "check says no" in done.report["hosts"]["a"]["reason"]
    assert not done.records("a", "claimed") and fleet["b"].boots


def test_only_the_hooks_that_drained_a_host_can_clear_its_mark(tmp_path):
    fleet, own = Watched(tmp_path, "a"), hooks(tmp_path)
    fleet.failing = ["haproxy undrain"]
    fleet.run("ab", hooks=[HAPROXY], **SELF_TEST).failed()
    fleet.failing = ["haproxy check"]

    for number, wrong in enumerate([{}, own, {"hooks": [ALERTS]}]):
        done = fleet.run("restore", folder=f"wrong{number}", **wrong).failed()
        assert done.says("needs haproxy in mitigation_hooks") and done.report["hosts"]["a"]["left"] == ["drained"]

    fleet.run("restore", folder="right", hooks=[HAPROXY]).succeeded()
    assert fleet.hook_calls["a"][-1] == "haproxy undrain" and not left.is_drained(fleet.tree("a"))


def test_a_mark_that_names_no_hooks_needs_the_users_own(tmp_path):
    fleet = Watched(tmp_path, "a")
    boot_trees.write(fleet["a"].root, "var/lib/specfleet/drained.json", '{"format": 1, "run": "r"}')

    assert fleet.run("restore", hooks=[HAPROXY]).failed().says("needs mitigation_undrain_tasks")


def test_the_first_note_stands_and_goes_with_the_mark(tmp_path):
    fleet = QuickFleet(tmp_path, "a")

    def notes(**arguments):
        return fleet.execute("a", "drain_notes", {"name": "pool"} | arguments)

    assert "No run has marked" in notes(add={"x": 1})["msg"]
    left.mark_drained(fleet.tree("a"), {"run": "r", "owner": "o"}, ["haproxy"])
    notes(add={"x": 1})
    left.mark_drained(fleet.tree("a"), {"run": "s", "owner": "p"}, ["kubernetes"])
    assert notes(add={"x": 2, "y": 3})["notes"] == {"x": 1, "y": 3}
    assert notes(name="other")["notes"] == {}
    left.mark_in_service(fleet.tree("a"))
    assert notes()["notes"] == {}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("haproxi", "Did you mean 'haproxy'"),
        ("haproxy", "It needs balancers"),
        ([HAPROXY | {"balancers": []}], "It needs balancers"),
        ([HAPROXY | {"balancers": "lb1, lb3"}], "'lb3' is not a host of the inventory"),
        ([HAPROXY | {"backend": "web"}], "Did you mean 'backends'"),
        ([HAPROXY | {"server": "a; shutdown sessions"}], "server must be a name"),
        ([HAPROXY | {"folder": ROOT / "docs"}], "drain.yml does not exist"),
        ([KUBERNETES | {"node": "--all"}], "node must be a name"),
        ([KUBERNETES | {"kubectl": "no-such-kubectl --context x"}], "no no-such-kubectl on the controller"),
        ([KUBERNETES | {"kubectl": "'"}], "quote that is not closed"),
        ([ALERTS | {"url": "alerts:9093"}], "url must be an address"),
        ([ALERTS | {"url": "https://me:secret@alerts"}], "ALERTMANAGER_PASSWORD"),
        ([ALERTS | {"label": 'a="b",c'}], "label must be"),
        ([{"url": "http://alerts"}], "name must be one of"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(MitigationError, match=f"^mitigation_hooks.*{message}") as error:
        parsed(given)
    assert "secret" not in str(error.value)


def test_hooks_as_people_type_them(tmp_path):
    clean = parsed([HAPROXY | {"balancers": ["lb1", "lb2"], "seconds": 60}])
    assert parsed({"name": "HAProxy ", "balancers": "lb1,lb2", "seconds": "60", "server": ""}) == clean
    assert parsed("- {name: haproxy, balancers: [lb1, lb2], seconds: 60}\r\n") == clean
    assert parsed([ALERTS | {"url": "http://alerts.invalid/#/"}]) == parsed([ALERTS])
    assert parsed([{"name": "kubernetes", "kubectl": "k3s kubectl", "run_on": "lb1"}])
    shutil.copytree(ROOT / "hooks/haproxy", tmp_path / "mine")
    assert parsed([HAPROXY | {"folder": tmp_path / "mine"}])[0]["files"]["drain"] == f"{tmp_path}/mine/drain.yml"


def test_a_silence_matches_one_host_on_any_port():
    pattern = options_for(parsed([ALERTS])[0], "web1.shop")["pattern"]
    instances = ["web1.shop", "web1.shop:9100", "web1-shop", "web1.shop2", "web1.shop.other"]
    assert [one for one in instances if re.fullmatch(pattern, one)] == instances[:2]
