# SPDX-License-Identifier: GPL-3.0-or-later
"""A run, and the file that stops it."""

from dataclasses import dataclass
from pathlib import Path

from .._model.settings import DesignName, Playbook
from . import reserve


@dataclass(frozen=True)
class Run:
    id: str
    # One invocation of the playbook. A resumed run has a new attempt and its old id.
    attempt: str
    playbook: Playbook
    output_dir: str
    owner: str
    today: str
    deadline: float | None
    # Whether hosts keep a copy of their records, from which the run can be resumed.
    keeps_journal: bool
    design: DesignName = "interleaved"

    @property
    def folder(self) -> Path:
        return Path(self.output_dir)

    @property
    def stop_file(self) -> Path:
        return self.folder / "STOP"

    def stop(self, reason: str) -> None:
        """Take no further host out of service. The first reason stands."""
        if not self.stop_file.exists():
            reserve.write_with(self.folder, lambda: self.stop_file.write_text(reason + "\n"))

    def stop_reason(self) -> str | None:
        if not self.stop_file.exists():
            return None
        return self.stop_file.read_text(errors="replace").strip() or f"Someone created {self.stop_file}."
