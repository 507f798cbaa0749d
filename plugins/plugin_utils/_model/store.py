# SPDX-License-Identifier: GPL-3.0-or-later
"""Records, the truth that reports are built from: one JSON object a line, one file a host. See docs/formats.md."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import cast

from ...module_utils._errors import MitigationError
from ...module_utils._record import FORMAT
from .records import Record

RUN_FILE = "run.jsonl"
RECORD_LIMIT = 64 * 1024 * 1024
_SMALL_FILE = 1024 * 1024


def host_key(host: str) -> str:
    """A name that is safe as a file name and as a variable name, and differs for different hosts."""
    digest = hashlib.sha256(host.encode("utf-8", "surrogatepass")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9]', '_', host)[:60]}_{digest}"


def file_name(host: str | None) -> str:
    return RUN_FILE if host is None else f"{host_key(host)}.jsonl"


def records_file(folder: Path, host: str | None) -> Path:
    return folder / "records" / file_name(host)


def save_record(folder: Path, record: Record) -> None:
    save_records(folder, record.get("host"), [record])


def save_records(folder: Path, host: str | None, records: Sequence[Record], are_copies: bool = False) -> None:
    """Copies are saved as they are, and without waiting for the disk, since their source still has them."""
    text = "".join(json.dumps(record, separators=(",", ":"), allow_nan=are_copies) + "\n" for record in records)
    path = records_file(folder, host)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # A record torn by a crash must not swallow the next one.
            if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                text = "\n" + text
            file.write(text.encode())
            file.flush()
            if not are_copies:
                os.fsync(file.fileno())
    except OSError as error:
        raise MitigationError(f"Cannot save a record in {path}: {error.strerror}.") from error


def read_records(path: Path, warn: Callable[[str], None]) -> Iterator[Record]:
    """The records of one file, in the order they were saved."""
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < min(_SMALL_FILE, RECORD_LIMIT) and (
                records := _all_at_once(file.read())
            ):
                yield from records
                return
            file.seek(0)
            for number, line in enumerate(iter(lambda: file.readline(RECORD_LIMIT + 1), b""), 1):
                if len(line) > RECORD_LIMIT:
                    raise MitigationError(f"{path}, line {number}, is past the limit of {RECORD_LIMIT >> 20} MiB.")
                if not line.strip():
                    continue
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    warn(f"{path.name}, line {number}, is a torn record and was skipped.")
                    continue
                yield require_known_format(record, f"{path}, line {number},")
    except OSError as error:
        raise MitigationError(f"Cannot read the records in {path}: {error.strerror}.") from error


def _all_at_once(lines: bytes) -> list[Record] | None:
    """A third faster than line by line, which is left to say what is wrong if this gives nothing."""
    lines = lines.rstrip()
    try:
        records: list[Record] = json.loads(b"[%s]" % lines.replace(b"\n", b","))
        are_whole = len(records) == lines.count(b"\n") + 1
        return records if are_whole and all(record["format"] == FORMAT for record in records) else None
    except (ValueError, RecursionError, KeyError, TypeError):
        return None


def require_known_format(document: object, where: str) -> Record:
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise MitigationError(f"{where} was not written by specfleet.mitigations: it has no format number.")
    if document["format"] > FORMAT:
        raise MitigationError(
            f"{where} has format {document['format']}, and this version of specfleet.mitigations reads up to "
            f"format {FORMAT}. Upgrade the collection."
        )
    return cast(Record, document)
