# SPDX-License-Identifier: GPL-3.0-or-later
"""Running the collection's playbooks as a user would, and reading what they leave."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The matrix of ansible-core versions points this at another environment's programs.
PROGRAMS = Path(os.environ.get("SPECFLEET_ANSIBLE_BIN") or Path(sys.executable).parent)


def environment(**extra):
    """With none of the developer's own Ansible settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return kept | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_NOCOLOR": "1"} | extra


def command(verb, inventory, folder, *options, **variables):
    """`verb` may also be a playbook's path. Keyword arguments are the collection's variables, without their prefix."""
    playbook = (
        verb if isinstance(verb, Path) else ROOT / ("" if verb == "ab" else "playbooks") / f"mitigation_{verb}.yml"
    )
    given = {f"mitigation_{name}": value for name, value in ({"output_dir": folder} | variables).items()}
    sources = ["-i", str(inventory)] if inventory else []
    return [str(PROGRAMS / "ansible-playbook"), str(playbook), *sources, "-e", json.dumps(given, default=str), *options]


def records(folder, host=None, kind=None):
    lines = [
        line for path in sorted(Path(folder).glob("records/*.jsonl")) for line in path.read_text().splitlines(True)
    ]
    found = [json.loads(line) for line in lines if line.endswith("}\n")]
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


class Running:
    """A playbook in the background, for tests that interfere with it."""

    def __init__(self, verb, inventory, folder, *options, env=None, **variables):
        self.folder = Path(folder)
        self._log = tempfile.NamedTemporaryFile("a+", prefix="specfleet-playbook-")  # noqa: SIM115 (see finish)
        self._process = subprocess.Popen(
            command(verb, inventory, folder, *options, **variables),
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            env=environment(**env or {}),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def wait_until(self, happened, seconds=900):
        deadline = time.monotonic() + seconds
        while not happened():
            assert self._process.poll() is None, f"The playbook ended first:\n{self.finish().output}"
            assert time.monotonic() < deadline, "It did not happen in time."
            time.sleep(0.1)

    def output(self):
        """So far."""
        return Path(self._log.name).read_text()

    def wait_for_records(self, kind, count):
        self.wait_until(lambda: len(records(self.folder, kind=kind)) >= count)

    def kill(self):
        """As a lost controller: nothing gets to tidy up. Ansible's workers have sessions of their own."""
        if self._process.poll() is None:
            self._process.send_signal(signal.SIGSTOP)
            for process in _with_descendants(self._process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            self._process.wait()

    def finish(self):
        status = self._process.wait()
        with self._log as log:
            log.seek(0)
            return Finished(status, log.read(), self.folder)


def _with_descendants(process):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [process]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def run(*arguments, **keywords):
    with Running(*arguments, **keywords) as running:
        return running.finish()
