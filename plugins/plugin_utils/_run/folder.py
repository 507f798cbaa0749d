# SPDX-License-Identifier: GPL-3.0-or-later
"""A run's folder: making it private, keeping two runs apart in it, and finding the experiment that it can resume."""

import os
import tempfile
from pathlib import Path

from ...module_utils._errors import MitigationError
from .._model.left import left_after
from .._model.records import (
    BootRecord,
    ClaimedRecord,
    OutcomeRecord,
    Record,
    ReleasedRecord,
    RunRecord,
    last_of,
    of_kind,
)
from .._model.store import read_records, records_file
from . import reserve

PLAN = "plan.md"
_MARK = ".controller"
_EARLIER = "earlier"
_REPORT_FILES = (
    PLAN,
    "report.html",
    "report.md",
    "report.json",
    "samples.csv",
    "junit.xml",
    "metrics.prom",
    "hosts.csv",
    "inventory.yml",
    "draft-policy.yml",
    "recommended-policy.yml",
)
_OWN_NAMES = {"records", "STOP", reserve.NAME, _MARK, _EARLIER, *_REPORT_FILES}


def prepare(folder: Path) -> None:
    """A folder that holds other things too, such as a home folder, keeps its mode. The records never do."""
    try:
        (folder / "records").mkdir(mode=0o700, parents=True, exist_ok=True)
        for place in (folder, folder / "records"):
            tempfile.TemporaryFile(dir=place).close()
        (folder / "records").chmod(0o700)
        if _OWN_NAMES.issuperset(os.listdir(folder)) and folder.stat().st_uid == os.geteuid():
            folder.chmod(0o700)
    except OSError as error:
        raise MitigationError(
            f"Cannot write to the output folder {folder}: {error.strerror}. Set mitigation_output_dir to one you can."
        ) from error


def require_free(folder: Path) -> None:
    """Resuming takes over the hosts' locks, and any other run would write over the live one's report."""
    mark = folder / _MARK
    theirs = mark.read_text() if mark.exists() else ""
    process = theirs.partition(" ")[0]
    if process.isdigit() and theirs != _own_identity() and theirs == _process_identity(int(process)):
        raise MitigationError(
            f"Process {process} is still running in {folder}. Wait for it, or choose another mitigation_output_dir."
        )


def occupy(folder: Path) -> None:
    (folder / _MARK).write_text(_own_identity())


def vacate(folder: Path) -> None:
    (folder / _MARK).unlink(missing_ok=True)


def _own_identity() -> str:
    # Steps run in children of ansible-playbook.
    return _process_identity(os.getppid())


def _process_identity(process: int) -> str:
    """A process id with its start time, since ids are used again; empty once it has ended, or without /proc."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == "Z" else f"{process} {fields[19]}"


def records_of(folder: Path, host: str | None) -> list[Record]:
    """The report warns of torn records; to a run they are simply work still to do."""
    path = records_file(folder, host)
    return list(read_records(path, warn=lambda __: None)) if path.exists() else []


def runs_in(folder: Path) -> list[str]:
    return list(dict.fromkeys(record["run"] for record in records_of(folder, None)))


def latest_experiment(folder: Path) -> str | None:
    runs = of_kind(records_of(folder, None), RunRecord)
    return next((record["run"] for record in reversed(runs) if record["playbook"] == "ab"), None)


def latest_with_figures(folder: Path) -> str | None:
    """The last measurement of hosts as they are that was more than a plan."""
    starts = [start for start in of_kind(records_of(folder, None), RunRecord) if start["playbook"] == "measure"]
    hosts = {host for start in starts for host in start["hosts"]}
    with_figures = {boot["run"] for host in hosts for boot in of_kind(records_of(folder, host), BootRecord)}
    return next((start["run"] for start in reversed(starts) if start["run"] in with_figures), None)


def is_finished(folder: Path, run: str) -> bool:
    """Whether the experiment booted hosts, has none left to boot or to try again, and wrote its report."""
    if (folder / _MARK).exists():
        return False
    starts, begun = of_kind(records_of(folder, None), RunRecord), False
    for host in {host for record in starts if record["run"] == run for host in record["hosts"]}:
        records = records_of(folder, host)
        own = [record for record in records if record["run"] == run]
        outcome, released = last_of(own, OutcomeRecord), last_of(own, ReleasedRecord)
        left_out = outcome and (outcome["status"] == "audited" or outcome.get("refused"))
        if left_after(records) or not (left_out or (released and released["finished"])):
            return False
        begun |= any(not record.get("follow_up") for record in of_kind(own, ClaimedRecord))
    return begun


def set_aside(folder: Path, run: str) -> Path:
    """Make room for a new experiment, whose report must not count the old one's boots."""
    earlier = folder / _EARLIER / run
    earlier.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (*_REPORT_FILES, "records"):
        if (folder / name).exists():
            (folder / name).rename(earlier / name)
    prepare(folder)
    return earlier


def runs_set_aside(folder: Path) -> list[str]:
    return [place.name for place in (folder / _EARLIER).glob("*")]
