# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_audit.yml, and how every playbook meets bad input."""

import json
import sys
from pathlib import Path

import pytest
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._report.processes import FEWEST_HOSTS_EACH

from tests.simulation.fleet import Fleet
from tests.support import kernel_trees, playbooks
from tests.support.fleets import measured_fleet

LOCAL = ("-e", f"ansible_python_interpreter={sys.executable}")


def test_with_no_inventory_it_audits_this_machine(tmp_path):
    done = playbooks.run("audit", None, tmp_path)

    assert done.status == 0, done.output
    assert done.report["hosts"]["localhost"]["status"] == "audited"
    found = done.records(kind="facts")[0]["facts"]["vulnerabilities"]
    for status_file in Path(kernel_trees.STATUS).iterdir():
        assert found[status_file.name]["text"] == status_file.read_text().strip()


def test_it_audits_unpacked_sosreports_and_answers_for_a_cve(tmp_path):
    hosts = {
        name: {"mitigation_sysroot": str(kernel_trees.write_tree(tmp_path / name, files))}
        for name, files in {
            "open": kernel_trees.host_files("skylake", gather_data_sampling="Vulnerable: No microcode"),
            "old": kernel_trees.host_files("skylake", gather_data_sampling=None),
            "safe": kernel_trees.host_files("skylake"),
        }.items()
    }
    inventory = tmp_path / "inventory.json"
    inventory.write_text(json.dumps({"all": {"hosts": hosts, "vars": {"ansible_connection": "local"}}}))

    done = playbooks.run("audit", inventory, tmp_path / "run", *LOCAL, cve="cve-2022-40982").succeeded()

    answer = done.report["cve"]
    assert (answer["exposed"], answer["unknown"], answer["safe"]) == (["open"], ["old"], ["safe"])
    assert done.says("cve-2022-40982: 1 host is exposed: open.")
    assert done.says("cve-2022-40982: 1 host does not say, and may be exposed: old.")


def test_an_unreachable_host_is_reported_and_the_report_is_delivered(tmp_path):
    fleet = Fleet(tmp_path, "up", "down")
    fleet["down"].inject(down=True)

    done = fleet.run("audit", *LOCAL, deliver_host="localhost", deliver_dir=tmp_path / "inbox").failed()

    assert {name: host["status"] for name, host in done.report["hosts"].items()} == {
        "up": "audited",
        "down": "unreachable",
    }
    assert (tmp_path / "inbox/run/report.html").read_bytes() == (done.folder / "report.html").read_bytes()


def test_a_mistyped_inventory_is_an_error(tmp_path):
    assert playbooks.run("audit", tmp_path / "hots.ini", tmp_path).failed().says("hots.ini is missing")


def test_the_controller_is_never_rebooted(tmp_path):
    fleet = Fleet(tmp_path, "alias")
    boot_id = "proc/sys/kernel/random/boot_id"
    (fleet["alias"].root / boot_id).write_text(Path("/", boot_id).read_text())

    assert fleet.run("ab", reboot_ok=True).failed().says("This host is the controller")
    assert not fleet["alias"].boots


@pytest.mark.parametrize(
    ("verb", "options", "variables", "message"),
    [
        ("ab", (), {"profiles": {"a": "", "b": "quiet;reboot"}}, "boot scripts would interpret"),
        ("ab", (), {"output_dir": "/proc/nowhere"}, "Cannot write to the output folder"),
        ("ab", (), {"workloads": [{"name": "redis", "run_on": "b"}]}, "cannot be measured in the same run"),
        ("ab", (), {"serial": 0}, "mitigation_serial must be a positive number"),
        ("ab", (), {"hosts": "wbe"}, "matches no host"),
        ("ab", (), {"host": "a"}, "Did you mean mitigation_hosts?"),
        ("enforce", (), {"policy": {"rules": [{"name": "x", "forbd": ["nopti"]}]}}, "Did you mean 'forbid'?"),
        ("restore", ("-e", "awx_job_template_name=x awx_workflow_job_name=x"), {}, "mitigation_allow_slices"),
    ],
)
def test_bad_input_gets_one_message_before_any_host_is_touched(tmp_path, verb, options, variables, message):
    fleet = Fleet(tmp_path, "a", "b")

    done = fleet.run(verb, *options, reboot_ok=True, **variables).failed()

    assert done.says(message) and done.output.count("fatal:") == 1, done.output
    assert not any(host.calls for host in fleet.values())


def test_hosts_named_in_the_inventory_do_not_silently_become_all(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", variables={name: {"mitigation_hosts": "a"} for name in "ab"})
    assert fleet.run("ab", reboot_ok=True).failed().says("Give it with -e")


@pytest.mark.parametrize("pattern", ["a", "wbe"])
def test_a_pattern_and_a_limit_with_no_host_in_common_fail_the_job(tmp_path, pattern):
    done = Fleet(tmp_path, "a", "b").run("audit", "--limit", "b", hosts=pattern).failed()
    assert done.says("matches no host within --limit b")


def test_the_role_makes_one_run_of_a_play_with_serial(tmp_path):
    fleet = Fleet(tmp_path, "a", "b", "c")
    play = {"hosts": "all", "serial": 2, "gather_facts": False, "roles": ["specfleet.mitigations.mitigation"]}
    (tmp_path / "site.yml").write_text(json.dumps([play]))
    (tmp_path / "collections").symlink_to(playbooks.ROOT / "collections")

    done = fleet.run(tmp_path / "site.yml").succeeded()

    assert {name: host["status"] for name, host in done.report["hosts"].items()} == dict.fromkeys("abc", "audited")
    assert len(done.report["runs"]) == 1


def test_a_fleet_that_takes_several_processes_is_reported_from_within_ansible(tmp_path):
    hosts = 2 * FEWEST_HOSTS_EACH
    records = measured_fleet(hosts, rounds=1, runs=3, workloads={"redis": ("application", 1)}).save(tmp_path / "in")

    done = playbooks.run("report", "localhost,", tmp_path / "run", inputs=records).succeeded()

    assert done.report["statuses"]["measured"] == hosts
    assert len((done.folder / "samples.csv").read_text().splitlines()) == 1 + hosts * 2 * 3
