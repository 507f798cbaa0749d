# SPDX-License-Identifier: GPL-3.0-or-later
"""Running the collection's playbooks as a user would, and reading what they leave."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The matrix of ansible-core versions points this at another environment's programs.
PROGRAMS = Path(os.environ.get("SPECFLEET_ANSIBLE_BIN") or Path(sys.executable).parent)


def environment(**extra):
    """With none of the developer's own Ansible settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return kept | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_NOCOLOR": "1"} | extra


def command(verb, inventory, folder, *options, **variables):
    """Keyword arguments are the collection's variables, without their prefix."""
    playbook = ROOT / ("" if verb == "ab" else "playbooks") / f"mitigation_{verb}.yml"
    given = {f"mitigation_{name}": value for name, value in ({"output_dir": folder} | variables).items()}
    sources = ["-i", str(inventory)] if inventory else []
    return [str(PROGRAMS / "ansible-playbook"), str(playbook), *sources, "-e", json.dumps(given, default=str), *options]


def records(folder, host=None, kind=None):
    lines = [line for path in sorted(Path(folder).glob("records/*.jsonl")) for line in path.read_text().splitlines(True)]
    found = [json.loads(line) for line in lines if line.endswith("\n")]
    return [record for record in found if host in (None, record.get("host")) and kind in (None, record["kind"])]


@dataclass
class Finished:
    status: int
    output: str
    folder: Path

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def records(self, host=None, kind=None):
        return records(self.folder, host, kind)

    def succeeded(self):
        assert self.status == 0, self.output
        assert "WARNING" not in self.output, self.output
        return self

    def failed(self):
        assert self.status != 0, self.output
        assert "Traceback" not in self.output, self.output
        return self

    def says(self, text):
        """Ansible wraps its messages."""
        return text in " ".join(self.output.split())


def run(verb, inventory, folder, *options, env=None, **variables):
    done = subprocess.run(
        command(verb, inventory, folder, *options, **variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment(**env or {}),
        check=False,
    )
    return Finished(done.returncode, done.stdout, Path(folder))
