# SPDX-License-Identifier: GPL-3.0-or-later
"""The benchmark role in a user's own play."""

import json
import sys

from tests.support import playbooks

SHOP = {
    "label": "shop",
    "command": 'test "$DB" = "$(echo s3cret)-db" && echo 42 orders',
    "environment": {"DB": "{{ password }}"},
    "metrics": [{"name": "orders", "regex": "([0-9]+) orders", "better": "higher"}],
    "run_on": "loadgen",
}
BROKEN = {"label": "broken", "command": "echo $DB; false", "environment": {"DB": "{{ password }}"}}


def test_it_measures_refuses_bad_definitions_and_shows_no_secret(tmp_path):
    hosts = {
        "good": {"benchmark_workloads": ["syscall", SHOP]},
        "text": {"benchmark_workloads": "compute, pipe"},
        "failing": {"benchmark_workloads": [BROKEN]},
        "misspelt": {"benchmark_workloads": ["syscall", SHOP | {"enviroment": {}}]},
        "loadgen": {},
    }
    shared = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "password": "s3cret-db"}
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts, "vars": shared}}))
    role = {"role": "specfleet.mitigations.benchmark", "benchmark_runs": 2, "benchmark_seconds": 0.1}
    save = {"content": "{{ benchmark_results | to_json }}", "dest": f"{tmp_path}/{{{{ inventory_hostname }}}}.out"}
    play = {"hosts": "all:!loadgen", "gather_facts": False, "roles": [role], "tasks": [{"ansible.builtin.copy": save}]}
    (tmp_path / "site.yml").write_text(json.dumps([play]))
    (tmp_path / "collections").symlink_to(playbooks.ROOT / "collections")

    done = playbooks.run(tmp_path / "site.yml", tmp_path / "hosts.json", tmp_path, "-vvv").failed()

    results = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("*.out")}
    assert {host: set(found) for host, found in results.items()} == {
        "good": {"syscall", "shop"},
        "text": {"compute", "pipe"},
    }, done.output
    returned = {"metrics", "tool", "tool_version", "category", "activity", "counters", "notes"}
    assert set(results["good"]["shop"]) == returned
    orders = results["good"]["shop"]["metrics"][0]
    assert (orders["name"], orders["values"]) == ("orders", [42, 42])
    assert min(results["good"]["syscall"]["metrics"][0]["values"]) > 0
    assert done.says("[good -> loadgen] => (item=shop)")
    assert done.says("failed: [failing] (item=broken)")
    assert done.says("benchmark_workloads: ") and done.says("Did you mean 'environment'?")
    assert "[misspelt] => (item=" not in done.output
    assert "s3cret" not in done.output + json.dumps(results)
