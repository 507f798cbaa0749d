# SPDX-License-Identifier: GPL-3.0-or-later
"""The real ansible-playbook takes the batches that the plan has made, in their order."""

import re

from tests.simulation.fleet import Fleet, hooks
from tests.simulation.racks import ENFORCE
from tests.support import boot_trees

FIRST_DRAIN_OF_A_FAILS = """
- debug: {msg: "hook {{ inventory_hostname }} drain"}
- set_fact: {tries: "{{ tries | default(0) | int + 1 }}"}
- {fail: {msg: the budget says no}, when: inventory_hostname == 'a' and tries | int == 1}
"""


def test_domains_a_chosen_canary_and_a_refused_drain(tmp_path):
    # Ansible does not fill in a mapping's keys, and takes the plus for no part of a host's name.
    racks = {"a": 1, "b": 1, "c+": 2, "d": 2}
    fleet = Fleet(tmp_path, *racks, variables={name: {"rack": rack} for name, rack in racks.items()})
    shared = 'mitigation_serial: 2\nmitigation_failure_domains: {"rack-{{ rack }}": 1}\n'
    boot_trees.write(tmp_path, "group_vars/fleet.yml", shared)
    variables = hooks(tmp_path) | {"health_tasks": None}
    variables["drain_tasks"].write_text(FIRST_DRAIN_OF_A_FAILS)

    done = fleet.run("enforce", canaries="a,~c", **ENFORCE, **variables).succeeded()

    calls = re.findall(r'"msg": "hook (\S+) (\w+)"', done.output)
    batches = [sorted(name for name, __ in calls[start:end]) for start, end in ((0, 2), (4, 6), (8, 9))]
    assert batches == [["a", "c+"], ["b", "d"], ["a"]] and len(calls) == 10, calls
    assert all("pti=on" in host.line for host in fleet.values())
    assert done.records("d", "claimed")[0]["domains"] == ["rack-2"]
