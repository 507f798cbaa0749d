# SPDX-License-Identifier: GPL-3.0-or-later
"""Kernels and unified kernel images (UKIs) as the PE files that they are. Only their headers are read."""

import os
import struct
from typing import Dict, NamedTuple, Optional

from .._errors import Refusal
from .._host import Host

_HEADERS = 16384
_SECTION = struct.Struct("<8sI4xII16x")
# Of the certificate table's size, from the start of a 64-bit optional header.
_CERTIFICATES = 148
# In x86's boot protocol.
_SETUP_MAGIC, _VERSION_POINTER, _SETUP_START = 0x202, 0x20E, 0x200


class Piece(NamedTuple):
    """A file, or a stretch of one."""

    path: str
    start: int
    size: int

    def read(self, host: Host, offset: int = 0, limit: Optional[int] = None) -> bytes:
        rest = max(self.size - offset, 0)
        try:
            with open(host.path(self.path), "rb") as file:
                file.seek(self.start + offset)
                return file.read(rest if limit is None else min(limit, rest))
        except OSError as error:
            raise Refusal(f"Cannot read {self.path}: {error.strerror}. Run as root.") from error


def whole(host: Host, path: str) -> Piece:
    return Piece(path, 0, os.path.getsize(host.path(path)))


def sections(host: Host, file: Piece) -> Dict[str, Piece]:
    """By name; none for any other kind of file. Of a UKI with several profiles, those of the first."""
    headers = _headers(host, file)
    count, start = _number(headers, 6, 2), 24 + _number(headers, 20, 2)
    table = headers[start : start + count * _SECTION.size]
    found: Dict[str, Piece] = {}
    for name, size, padded_size, offset in _SECTION.iter_unpack(table[: len(table) - len(table) % _SECTION.size]):
        piece = Piece(file.path, file.start + offset, min(size, padded_size))
        found.setdefault(name.rstrip(b"\0").decode("latin-1"), piece)
    return found


def is_signed(host: Host, file: Piece) -> bool:
    """Only the kernel knows whether it trusts the key."""
    return _number(_headers(host, file), 24 + _CERTIFICATES, 4) > 0


def release_in(host: Host, uki: Dict[str, Piece]) -> str:
    """The release of a UKI's kernel. One that was put together by hand has no section for it."""
    if ".uname" in uki:
        text = uki[".uname"].read(host, limit=256)
    else:
        setup = uki[".linux"].read(host, limit=_VERSION_POINTER + 2)
        is_x86 = setup[_SETUP_MAGIC : _SETUP_MAGIC + 4] == b"HdrS"
        text = uki[".linux"].read(host, _SETUP_START + _number(setup, _VERSION_POINTER, 2), 256) if is_x86 else b""
    return b"".join(text.partition(b"\0")[0].split()[:1]).decode("latin-1")


def _headers(host: Host, file: Piece) -> bytes:
    start = file.read(host, limit=_HEADERS)
    headers = start[_number(start, 0x3C, 4) :]
    return headers if start.startswith(b"MZ") and headers.startswith(b"PE\0\0") else b""


def _number(content: bytes, offset: int, size: int) -> int:
    return int.from_bytes(content[offset : offset + size], "little")
