# SPDX-License-Identifier: GPL-3.0-or-later
"""The newest microcode among a host's files that applies to its CPU. The readers raise ValueError for damage."""

import contextlib
import re
import struct
import subprocess
from typing import TYPE_CHECKING, Callable, List, NamedTuple, Optional, Set, Tuple, TypeVar

from .._host import READ_LIMIT, Host
from .cpu import CPUS, number
from .vulnerabilities import AMD, INTEL

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Cpu

Found = TypeVar("Found")

_FIRMWARE_FOLDERS = ("/lib/firmware/updates", "/lib/firmware", "/usr/lib/firmware/updates", "/usr/lib/firmware")
_RHEL_FOLDER = "/usr/share/microcode_ctl/ucode_with_caveats"
_SUFFIXES = r"(\.initramfs)?(\.xz|\.zst)?"

_INTEL_HEADER = struct.Struct("<9I12x")
_INTEL_EXTENDED_HEADER = struct.Struct("<I16x")
_INTEL_EXTENDED_ENTRY = struct.Struct("<II4x")
_INTEL_DEFAULT_DATA_SIZE = 2000

_AMD_MAGIC = b"DMA\0"
_AMD_SECTION = struct.Struct("<II")
_AMD_EQUIVALENCE = struct.Struct("<I8xH2x")
_AMD_PATCH = struct.Struct("<4xI16xH38x")
_AMD_TABLE_TYPE, _AMD_PATCH_TYPE = 0, 1


def newest_on_disk(
    host: Host, cpu: "Cpu", release: Optional[str], running: int, log: str, warnings: List[str]
) -> Tuple[Optional[int], str]:
    """The revision, or why there is none."""
    family, model, stepping = cpu["family"], cpu["model"], cpu["stepping"]
    if cpu["vendor"] not in (INTEL, AMD) or family is None or model is None or stepping is None:
        return None, "Only the files of an identified Intel or AMD processor can be compared."
    wanted = signature(family, model, stepping)
    known_warnings = len(warnings)
    if cpu["vendor"] == AMD:
        name = f"microcode_amd_fam{family:x}h" if family >= 0x15 else "microcode_amd"
        paths = _files(host, release, "amd-ucode", rf"{name}\.bin{_SUFFIXES}")
        revisions = _parse(host, paths, lambda content: amd_revisions(content, wanted), warnings)
    else:
        paths = _files(host, release, "intel-ucode", f"{family:02x}-{model:02x}-{stepping:02x}{_SUFFIXES}")
        # An update may serve this CPU from another's file, through its extended signatures.
        paths = paths or _files(host, release, "intel-ucode", rf"{family:02x}-\w\w-\w\w{_SUFFIXES}")
        updates = _parse(host, paths, lambda content: intel_updates(content, wanted), warnings)
        platform = _intel_platform(host, log)
        if platform is None and len({update.platforms for update in updates}) > 1:
            return None, "The revision depends on the CPU's platform flags, which cannot be read. Try as root."
        revisions = [
            revision for revision, mask in updates if platform is None or mask & platform or mask == platform == 0
        ]
    newest = max(revisions, default=None)
    if len(warnings) > known_warnings and (newest is None or newest <= running):
        return None, "A microcode file cannot be read, and may hold a newer revision."
    return newest, "No microcode for this CPU is on disk. Install the vendor's microcode package, if it has any for it."


def _intel_platform(host: Host, log: str) -> Optional[int]:
    logged = re.search(r"\bpf=(0x[0-9a-f]+)", log)
    in_sysfs = number(host.read(f"{CPUS}/cpu0/microcode/processor_flags", 64))
    return number(logged.group(1)) if in_sysfs is None and logged else in_sysfs


def _files(host: Host, release: Optional[str], subfolder: str, pattern: str) -> List[str]:
    # The kernel also looks in a folder named after its release. RHEL keeps a folder for each CPU with a caveat.
    of_release = [f"{folder}/{release}" for folder in _FIRMWARE_FOLDERS if release]
    of_rhel = [f"{_RHEL_FOLDER}/{name}" for name in host.list_dir(_RHEL_FOLDER)]
    folders = [f"{folder}/{subfolder}" for folder in (*_FIRMWARE_FOLDERS, *of_release, *of_rhel)]
    distinct = sorted({host.resolve(folder) for folder in folders if host.exists(folder)})
    return [f"{folder}/{name}" for folder in distinct for name in host.list_dir(folder) if re.fullmatch(pattern, name)]


def _parse(host: Host, paths: List[str], parse: Callable[[bytes], List[Found]], warnings: List[str]) -> List[Found]:
    found: List[Found] = []
    for path in paths:
        try:
            found += parse(_content(host, path))
        except ValueError as error:
            warnings.append(f"The microcode file {path} was left out: {error}.")
    return found


def _content(host: Host, path: str) -> bytes:
    content = host.read_bytes(path)
    if content is None:
        raise ValueError("it cannot be read")
    if path.endswith(".xz"):
        return _unxz(content)
    return _unzstd(content) if path.endswith(".zst") else content


def _unxz(content: bytes) -> bytes:
    try:
        import lzma
    except ImportError as error:
        raise ValueError("this Python was built without lzma") from error
    decompressor = lzma.LZMADecompressor()
    with contextlib.suppress(lzma.LZMAError):
        plain = decompressor.decompress(content, READ_LIMIT)
        # pylint: disable-next=using-constant-test
        if decompressor.eof:
            return plain
    raise ValueError("it does not decompress")


def _unzstd(content: bytes) -> bytes:
    # The running system's program, also for a file tree, whose own programs are never run.
    program = Host().which("zstd")
    if program is None:
        raise ValueError("reading it needs the zstd program")
    # head bounds what a damaged file can expand to.
    script = f'"$0" -dcq | head -c {READ_LIMIT}'
    done = subprocess.run(
        ["/bin/sh", "-c", script, program], input=content, stdout=subprocess.PIPE, stderr=subprocess.PIPE, check=False
    )
    if done.stderr or len(done.stdout) >= READ_LIMIT:
        raise ValueError("it does not decompress")
    return done.stdout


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
