# SPDX-License-Identifier: GPL-3.0-or-later
"""The playbooks as AWX runs them: sliced, through ansible-runner's transmit, worker and process."""

import json
import shutil
import subprocess

from tests.simulation.fleet import ENVIRONMENT, Fleet
from tests.support import playbooks

RUNNER = str(playbooks.PROGRAMS / "ansible-runner")
PROJECT = (
    "awx",
    "collections",
    "galaxy.yml",
    "meta",
    "playbooks",
    "plugins",
    "policies",
    "roles",
    "schemas",
    "studies",
)


def run_job(folder, playbook, inventory, variables, *options):
    """Returns the job's artifacts and output. The worker's folder is thrown away, as a job's container is."""
    job = folder / "job"
    shutil.copytree(
        playbooks.ROOT,
        job / "project",
        symlinks=True,
        ignore=lambda place, names: (
            [name for name in names if name not in PROJECT] if place == str(playbooks.ROOT) else ["__pycache__"]
        ),
    )
    for name, content in {
        "inventory/hosts.json": inventory,
        "env/extravars": variables,
        "env/envvars": ENVIRONMENT,
    }.items():
        (job / name).parent.mkdir(exist_ok=True)
        (job / name).write_text(json.dumps(content, default=str))
    stream = b""
    for stage in (
        ["transmit", job, "-p", f"playbooks/mitigation_{playbook}.yml", *options],
        ["worker", "--private-data-dir", folder / "worker", "--delete"],
        ["process", folder / "results"],
    ):
        done = subprocess.run([RUNNER, *stage], input=stream, capture_output=True, env=playbooks.environment())
        stream = done.stdout
    events = [json.loads(path.read_text()) for path in (folder / "results").rglob("job_events/*.json")]
    events.sort(key=lambda event: event["counter"])
    output = "\n".join(event["stdout"] for event in events)
    assert all(len(event["stdout"].encode()) <= 1024 for event in events if event["event"] == "verbose"), output
    (stats,) = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
    assert not stats["failures"] and not stats["dark"], output
    return stats["artifact_data"], output


def test_slices_of_an_audit_and_an_experiment_merge_into_one_report(tmp_path):
    fleet = Fleet(tmp_path, "web-1.example", "web-2.example")
    whole = json.loads(fleet.inventory.read_text())["fleet"]
    survey = {
        "mitigation_reboot_ok": "true",
        "mitigation_allow_slices": "true",
        "mitigation_boots_per_profile": "1",
        "mitigation_profiles": '{"bare": "mitigations=off", "current": ""}',
        "mitigation_study": "",
        "awx_job_template_name": "Mitigations",
        "awx_workflow_job_name": "Mitigations",
    }
    artifacts = {}
    for playbook in ("audit", "ab"):
        for number, name in enumerate(fleet):
            inventory = {"fleet": whole | {"hosts": {name: whole["hosts"][name]}}}
            made, output = run_job(
                tmp_path / f"{playbook}{number}", playbook, inventory, survey | {"awx_job_id": number}
            )
            assert made and not made.keys() & artifacts.keys()
            assert "Its records are in its artifacts" in output and "mitigation-reports" not in output
            artifacts |= made

    merged = tmp_path / "merged"
    _, output = run_job(tmp_path / "merge", "report", {"fleet": whole}, artifacts | {"mitigation_output_dir": merged})

    report = json.loads((merged / "report.json").read_text())
    assert {name: host["status"] for name, host in report["hosts"].items()} == dict.fromkeys(fleet, "measured")
    rows = [row for row in report["comparisons"] if row["scope"] == "host" and row["metric"] == "score"]
    assert {(row["name"], row["reference"]) for row in rows} == {(name, "current") for name in fleet}
    assert all(name in output for name in fleet)


def test_a_preview_hands_its_digest_to_the_next_node(tmp_path):
    fleet = Fleet(tmp_path, "a", line="mitigations=off")
    policy = {"mitigation_policy": "kernel-defaults"}

    made, output = run_job(tmp_path, "enforce", json.loads(fleet.inventory.read_text()), policy, "--cmdline=--check")

    digest = made["mitigation_preview_digest"]
    assert f"Digest: {digest}" in output
    more = "{rules: [{name: other, forbid: mitigations=off, parameters: tsx=off}]}"
    other = fleet.run("enforce", policy=more, preview_digest=digest, stage=True)
    assert other.failed().says(f"not the approved {digest}")
