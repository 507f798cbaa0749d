# SPDX-License-Identifier: GPL-3.0-or-later
"""The formats of Intel's and AMD's microcode files. Damage raises ValueError."""

import struct
from typing import List, NamedTuple, Set, Tuple

_INTEL_HEADER = struct.Struct("<9I12x")
_INTEL_EXTENDED_HEADER = struct.Struct("<I16x")
_INTEL_EXTENDED_ENTRY = struct.Struct("<II4x")
_INTEL_DEFAULT_DATA_SIZE = 2000

_AMD_MAGIC = b"DMA\0"
_AMD_SECTION = struct.Struct("<II")
_AMD_EQUIVALENCE = struct.Struct("<I8xH2x")
_AMD_PATCH = struct.Struct("<4xI16xH38x")
_AMD_TABLE_TYPE, _AMD_PATCH_TYPE = 0, 1


class IntelUpdate(NamedTuple):
    revision: int
    platforms: int


def signature(family: int, model: int, stepping: int) -> int:
    """The CPUID value by which both vendors name a processor."""
    base = min(family, 15)
    return (family - base) << 20 | (model >> 4) << 16 | base << 8 | (model & 15) << 4 | stepping


def intel_updates(content: bytes, cpu: int) -> List[IntelUpdate]:
    """The updates in a file for this signature, whatever their platform."""
    if not content:
        raise ValueError("it is empty")
    updates = []
    start = 0
    while start < len(content):
        version, revision, __, main, __, loader, platforms, data_size, size = _unpack(_INTEL_HEADER, content, start)
        signed_size = _INTEL_HEADER.size + (data_size or _INTEL_DEFAULT_DATA_SIZE)
        size = size if data_size else signed_size
        if (version, loader) != (1, 1) or size < signed_size or signed_size % 4:
            raise ValueError("it is not Intel microcode")
        if start + size > len(content):
            raise ValueError("it is cut short")
        targets = [(main, platforms), *_intel_extended_targets(content[start + signed_size : start + size])]
        found = [IntelUpdate(revision, mask) for target, mask in targets if target == cpu]
        if found and sum(struct.unpack_from(f"<{signed_size // 4}I", content, start)) % 2**32:
            raise ValueError("its checksum is wrong")
        updates += found
        start += size
    return updates


def _intel_extended_targets(table: bytes) -> List[Tuple[int, ...]]:
    if not table:
        return []
    (count,) = _unpack(_INTEL_EXTENDED_HEADER, table, 0)
    entries = table[_INTEL_EXTENDED_HEADER.size :]
    if count * _INTEL_EXTENDED_ENTRY.size != len(entries):
        raise ValueError("its extended signature table is damaged")
    return list(_INTEL_EXTENDED_ENTRY.iter_unpack(entries))


def amd_revisions(content: bytes, cpu: int) -> List[int]:
    """The revisions for this signature in one or more containers."""
    if not content.startswith(_AMD_MAGIC):
        raise ValueError("it is not AMD microcode")
    revisions = []
    equivalents: Set[int] = set()
    start = 0
    while start < len(content):
        if content.startswith(_AMD_MAGIC, start):
            start += len(_AMD_MAGIC)
        kind, size = _unpack(_AMD_SECTION, content, start)
        start += _AMD_SECTION.size
        section = content[start : start + size]
        if len(section) < size:
            raise ValueError("it is cut short")
        if kind == _AMD_TABLE_TYPE and size and size % _AMD_EQUIVALENCE.size == 0:
            equivalents = {name for target, name in _AMD_EQUIVALENCE.iter_unpack(section) if target == cpu}
        elif kind == _AMD_PATCH_TYPE:
            revision, name = _unpack(_AMD_PATCH, section, 0)
            if name in equivalents and _amd_revision_fits(revision, cpu):
                revisions.append(revision)
        else:
            raise ValueError("it has a section of an unknown kind")
        start += size
    return revisions


def _amd_revision_fits(revision: int, cpu: int) -> bool:
    """From Zen on, a revision spells out its CPU's family, model and stepping."""
    extended_family = cpu >> 20 & 0xFF
    if extended_family < 8:
        return True
    return revision >> 8 & 0xFFF0FF == extended_family << 16 | (cpu >> 16 & 15) << 12 | cpu & 0xFF


def _unpack(layout: struct.Struct, content: bytes, offset: int) -> Tuple[int, ...]:
    if offset + layout.size > len(content):
        raise ValueError("it is cut short")
    return layout.unpack_from(content, offset)
