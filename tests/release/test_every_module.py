# SPDX-License-Identifier: GPL-3.0-or-later
"""Each module that runs on hosts, called once from a user's own playbook, with no warning or deprecation."""

import json
import subprocess

import pytest

from tests.simulation.fleet import ENVIRONMENT, Fleet
from tests.support import playbooks
from tests.support.services import free_port, haproxy


def calls(root, proxy):
    """Arguments and a condition on the result, by module."""
    tree = {"sysroot": str(root)}
    return {
        "mitigation_facts": (tree, "result.ansible_facts.mitigations.vulnerabilities.meltdown.state == 'mitigated'"),
        "mitigation_verify": (tree | {"parameters": "pti=off"}, "result.checks[0].result == 'missing'"),
        "bootloader_facts": (tree, "result.ansible_facts.bootloader.trial_refusals == []"),
        "survey_info": (tree | {"run": "*"}, "result.facts.architecture is string and result is not failed"),
        "kernel_cmdline": (tree | {"parameters": "pti=off"}, "result is changed and result.reboot_required"),
        "trial_boot": ({"step": "forget", "lease": {}, "arguments": {"runs": []}}, "result is not failed"),
        "drain_notes": ({"name": "pool"}, "result.notes == {}"),
        "haproxy_server": ({"socket": proxy.socket, "server": "a"}, "result.states.web == 'ready'"),
        "workload_tools": ({"workloads": [{"name": "syscall"}]}, "result.workloads.syscall.problem is none"),
        "benchmark": ({"workload": "syscall", "runs": 2, "seconds": 0.1}, "result.metrics[0]['values'] | min > 0"),
    }


@pytest.fixture
def proxy():
    with haproxy({"a": free_port()}, check="") as started:
        yield started


def test_every_module_runs_without_a_warning(tmp_path, proxy):
    fleet = Fleet(tmp_path, "a")
    tasks = []
    for module, (arguments, condition) in calls(fleet["a"].root, proxy).items():
        tasks += [
            {f"specfleet.mitigations.{module}": arguments, "register": "result", "ignore_errors": True},
            {"ansible.builtin.assert": {"that": condition, "fail_msg": "{{ result | to_json }}"}},
        ]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))

    done = subprocess.run(
        [playbooks.PROGRAMS / "ansible-playbook", "--diff", "-i", fleet.inventory, tmp_path / "play.yml"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=playbooks.environment(ANSIBLE_COLLECTIONS_PATH=str(playbooks.ROOT / "collections"), **ENVIRONMENT),
        check=False,
    )

    playbooks.Finished(done.returncode, done.stdout, tmp_path).succeeded()
    modules, actions = (
        {path.stem for path in (playbooks.ROOT / "plugins" / kind).glob("*.py")} for kind in ("modules", "action")
    )
    assert {module for _, module in fleet["a"].calls} == modules - actions
