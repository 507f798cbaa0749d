# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the records in a report's inputs and hands them out one host at a time, so that a fleet fits in memory."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ....module_utils._errors import MitigationError
from ..._model.records import Record, RunRecord, of_kind
from ..._model.store import RUN_FILE, file_name, read_records, records_file, save_records
from .csv_import import import_csv

MOST_HOSTS = 200_000
MOST_BYTES = 16 * 1024**3
_DEEPEST_RUN_FOLDER = 3
_HOSTS_AHEAD = 200


def _ignore(warning: str) -> None:
    """For a second look at a file whose warnings are already known."""


class Inputs:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.warnings: list[str] = []
        self._host_files: dict[str | None, list[Path]] = {}
        self._loose: dict[str | None, list[Record]] = {}
        record_files, tables = _find_files(paths)
        # The runs name their hosts, which spares a look into each host's file.
        run_files = [path for path in record_files if path.name == RUN_FILE]
        named = {file_name(host): host for path in run_files for host in _hosts_named_in(path)}
        for path in record_files:
            host = named.get(path.name) or _owner(path)
            if host is None:
                self._add_loose(read_records(path, self.warnings.append))
            else:
                self._host_files.setdefault(host, []).append(path)
        self._add_loose(import_csv(tables, self.warnings.append))
        self.runs = [record for record in self._records(None, self.warnings.append) if "kind" in record]
        if not (self._host_files or self._loose):
            raise MitigationError(f"There is no readable record in {', '.join(map(str, paths))}.")

    def host_names(self) -> list[str]:
        """Every targeted host, even one that left no record."""
        targeted = {host for run in of_kind(self.runs, RunRecord) for host in run.get("hosts") or ()}
        names = sorted(name for name in {*targeted, *self._host_files, *self._loose} if name is not None)
        if len(names) > MOST_HOSTS:
            raise MitigationError(f"The inputs hold more than the limit of {MOST_HOSTS:,} hosts. Report on fewer.")
        return names

    def by_host(
        self, names: Sequence[str], warn: Callable[[str], None] = _ignore
    ) -> Iterator[tuple[str, list[Record]]]:
        for place, name in enumerate(names):
            if place % _HOSTS_AHEAD == 0:
                soon = names[place : place + _HOSTS_AHEAD]
                _read_ahead(path for host in soon for path in self._host_files.get(host, ()))
            yield name, self._records(name, warn)

    def copy_to(self, folder: Path) -> None:
        """Add to the folder's records those that it lacks. None is ever removed."""
        for place in (folder, folder / "records"):
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = folder.resolve()
        own = (folder / "records").parts
        for host in {*self._host_files, *self._loose}:
            files = self._host_files.get(host, [])
            whole_file = len(files) == 1 and host not in self._loose
            if whole_file and files[0].parts[:-1] == own:
                continue
            target = records_file(folder, host)
            is_new = not target.exists()
            _make_private(target)
            if whole_file and is_new:
                shutil.copyfile(files[0], target)
                continue
            present = {_identity(record) for record in read_records(target, _ignore)}
            if missing := [record for record in self._records(host, _ignore) if _identity(record) not in present]:
                save_records(folder, host, missing, are_copies=True)

    def _add_loose(self, records: Iterable[Record]) -> None:
        for record in records:
            host = record.get("host")
            self._loose.setdefault(None if host is None else str(host), []).append(record)

    def _records(self, host: str | None, warn: Callable[[str], None]) -> list[Record]:
        copies = [list(read_records(path, warn)) for path in self._host_files.get(host, ())]
        for path, records in zip(self._host_files.get(host, ()), copies, strict=True):
            if any(record.get("host") != host for record in records):
                raise MitigationError(f"{path} is named for one host but holds other records too. Rename it all.jsonl.")
        copies.append(self._loose.get(host, []))
        # The fullest copy goes first because it knows the order of records made within one second.
        unique = {_identity(record): record for copy in sorted(copies, key=len, reverse=True) for record in copy}
        return list(unique.values())


def _read_ahead(paths: Iterable[Path]) -> None:
    """After a long run the records are no longer in memory, and waiting for each file can double the report's time."""
    if sys.platform != "linux":
        return
    # The reading itself says what is wrong with a file.
    with contextlib.suppress(OSError):
        for path in paths:
            descriptor = os.open(path, os.O_RDONLY)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
            os.close(descriptor)


def _identity(record: Record) -> str:
    return str(record.get("id") or json.dumps(record, sort_keys=True))


def _make_private(target: Path) -> None:
    """Before anything is in it, since older records hold secrets."""
    target.parent.chmod(0o700)
    target.touch(0o600)
    target.chmod(0o600)


def _hosts_named_in(path: Path) -> Iterator[str]:
    for record in read_records(path, _ignore):
        if isinstance(hosts := record.get("hosts"), dict):
            yield from hosts


def _owner(path: Path) -> str | None:
    """The host whose own file this is, if any."""
    host = next((record.get("host") for record in read_records(path, _ignore)), None)
    return host if isinstance(host, str) and file_name(host) == path.name else None


def _find_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    if not paths:
        raise MitigationError("There is nothing to report on. Give run folders or CSV files in mitigation_inputs.")
    record_files: set[Path] = set()
    tables: dict[Path, None] = {}
    for given in paths:
        path = Path(given).expanduser().resolve()
        if path.is_dir():
            found = _record_files(path, _DEEPEST_RUN_FOLDER)
            if not found:
                raise MitigationError(f"{given} holds no records. Give a run's folder, which has records/ in it.")
            record_files.update(found)
        elif not path.is_file():
            raise MitigationError(f"The input {given} does not exist, or is no file or folder. Check the path.")
        elif path.suffix.lower() == ".jsonl":
            record_files.add(path)
        elif path.suffix.lower() in (".json", ".html", ".md"):
            raise MitigationError(f"{given} is neither records nor CSV. To use a run, give its folder.")
        else:
            tables[path] = None
    if sum(path.stat().st_size for path in record_files) > MOST_BYTES:
        raise MitigationError(f"The records are larger than the limit of {MOST_BYTES >> 30} GiB. Report on fewer runs.")
    return sorted(record_files, key=str), list(tables)


def _record_files(folder: Path, depth: int) -> list[Path]:
    if (folder / "records").is_dir():
        folder, depth = folder / "records", 0
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    found = [entry for entry in entries if entry.suffix == ".jsonl" and entry.is_file()]
    for entry in entries if depth else ():
        if entry.is_dir():
            found += _record_files(entry, depth - 1)
    return found
