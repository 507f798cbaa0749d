# SPDX-License-Identifier: GPL-3.0-or-later
"""The real ansible-builder reads the collection's metadata. Building the image would need a container engine."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]


def run(*command, cwd):
    done = subprocess.run([sys.executable, *map(str, command)], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder):
    collection = folder / "ansible_collections/specfleet/mitigations"
    shutil.copytree(ROOT / "meta", collection / "meta")
    shutil.copy(ROOT / "galaxy.yml", collection)
    return collection


def packages(introspection):
    return {
        line.split()[0].lower() for line in yaml.safe_load(introspection)["python"] if "specfleet.mitigations" in line
    }


def test_introspect_finds_the_controller_libraries(tmp_path):
    install(tmp_path)
    output = run("-m", "ansible_builder", "introspect", tmp_path, cwd=tmp_path)
    assert packages(output) == {"charset-normalizer", "jinja2", "jmespath"}


def test_a_created_build_context_would_install_them(tmp_path):
    install(tmp_path / "installed")
    definition = ROOT / "awx/install/execution-environment.yml"

    run("-m", "ansible_builder", "create", "-f", definition, "--output-filename", "Containerfile", cwd=tmp_path)

    assert "introspect.py introspect" in (tmp_path / "context/Containerfile").read_text()
    assert "jmespath" in (tmp_path / "context/_build/requirements.txt").read_text()
    output = run("context/_build/scripts/introspect.py", "introspect", tmp_path / "installed", cwd=tmp_path)
    assert "jmespath" in packages(output)


def test_too_old_a_core_gets_one_line(tmp_path):
    pretend = "import ansible.release; ansible.release.__version__ = '2.15.13'"
    shim = ROOT / "playbooks/callback_plugins/fleet_report.py"
    command = [sys.executable, "-c", f"{pretend}; import runpy; runpy.run_path({str(shim)!r})"]

    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)

    assert done.returncode and "needs ansible-core 2.16 or later, and this is 2.15.13" in done.stderr
    assert done.stderr.count("\n") == 1
