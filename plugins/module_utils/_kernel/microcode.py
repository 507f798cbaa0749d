# SPDX-License-Identifier: GPL-3.0-or-later
"""The microcode that runs, against what the firmware loaded and what lies on disk."""

import re
import subprocess
from typing import Any, Callable, Dict, List, Optional, Tuple, TypeVar

from .._host import READ_LIMIT, Host
from .cpu import Cpuinfo, number
from .microcode_files import amd_revisions, intel_updates, signature
from .vulnerabilities import AMD, INTEL

Found = TypeVar("Found")

_CPUS = "/sys/devices/system/cpu"
_FIRMWARE_FOLDERS = ("/lib/firmware/updates", "/lib/firmware", "/usr/lib/firmware/updates", "/usr/lib/firmware")
_RHEL_FOLDER = "/usr/share/microcode_ctl/ucode_with_caveats/intel"
_SUFFIXES = r"(\.initramfs)?(\.xz|\.zst)?"
_FIRMWARE_REVISION = re.compile(r"(?:Updated early from: |updated early: )(0x[0-9a-f]+)")
_LOADED_EARLY = re.compile(r"microcode.* [Uu]pdated early")


def describe_microcode(
    host: Host, cpuinfo: Cpuinfo, cpu: Dict[str, Any], guest: bool, log: List[str], warnings: List[str]
) -> Dict[str, Any]:
    revisions = _running_revisions(host, cpuinfo)
    lines = "\n".join(log)
    firmware = _FIRMWARE_REVISION.search(lines)
    on_disk = None
    if guest:
        status, reason = "unknown", "A guest sees whatever revision its hypervisor shows. Check the physical host."
    elif not revisions:
        status, reason = "unknown", "The kernel reports no microcode revision."
    else:
        on_disk, reason = _newest_on_disk(host, cpu, min(revisions), lines, warnings)
        status, reason = _judge(revisions, on_disk, reason)
    return {
        "running": _hex(min(revisions, default=None)),
        "revisions": {_hex(revision): revisions.count(revision) for revision in sorted(set(revisions))},
        "firmware": _hex(int(firmware.group(1), 16) if firmware else None),
        "loaded_early": bool(_LOADED_EARLY.search(lines)) if "microcode" in lines else None,
        "on_disk": _hex(on_disk),
        "status": status,
        "reason": reason,
    }


def _hex(revision: Optional[int]) -> Optional[str]:
    return None if revision is None else hex(revision)


def _running_revisions(host: Host, cpuinfo: Cpuinfo) -> List[int]:
    texts = cpuinfo.get("microcode") or [
        host.read(f"{_CPUS}/{name}/microcode/version", 64) or "" for name in host.list_dir(_CPUS, "cpu[0-9]*")
    ]
    return [revision for revision in map(number, texts) if revision]


def _judge(revisions: List[int], on_disk: Optional[int], why_not_on_disk: str) -> Tuple[str, str]:
    if len(set(revisions)) > 1:
        return "mixed", "The CPUs run different revisions, so a load failed on some. Check the kernel's log and reboot."
    if on_disk is None:
        return "unknown", why_not_on_disk
    if on_disk > revisions[0]:
        return "outdated", (
            "A newer revision is on disk. Rebuild the initramfs and reboot; "
            "if the kernel still does not load it, update the firmware."
        )
    return "current", "Nothing newer is on disk. The vendor may have published more since the package was installed."


def _newest_on_disk(
    host: Host, cpu: Dict[str, Any], running: int, log: str, warnings: List[str]
) -> Tuple[Optional[int], str]:
    """The revision, or why there is none."""
    identity = (cpu["family"], cpu["model"], cpu["stepping"])
    if cpu["vendor"] not in (INTEL, AMD) or None in identity:
        return None, "Only the files of an identified Intel or AMD processor can be compared."
    wanted = signature(*identity)
    known_warnings = len(warnings)
    if cpu["vendor"] == AMD:
        name = f"microcode_amd_fam{cpu['family']:x}h" if cpu["family"] >= 0x15 else "microcode_amd"
        paths = _files(host, "amd-ucode", rf"{name}\.bin{_SUFFIXES}")
        revisions = _parse(host, paths, lambda content: amd_revisions(content, wanted), warnings)
    else:
        paths = _files(host, "intel-ucode", "{:02x}-{:02x}-{:02x}".format(*identity) + _SUFFIXES)
        # An update may serve this CPU from another's file, through its extended signatures.
        paths = paths or _files(host, "intel-ucode", rf"{cpu['family']:02x}-\w\w-\w\w{_SUFFIXES}")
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
    in_sysfs = number(host.read(f"{_CPUS}/cpu0/microcode/processor_flags", 64))
    return number(logged.group(1)) if in_sysfs is None and logged else in_sysfs


def _files(host: Host, subfolder: str, pattern: str) -> List[str]:
    folders = [f"{folder}/{subfolder}" for folder in (*_FIRMWARE_FOLDERS, _RHEL_FOLDER)]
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
    try:
        plain = decompressor.decompress(content, READ_LIMIT)
    except lzma.LZMAError as error:
        raise ValueError("it does not decompress") from error
    if not decompressor.eof:
        raise ValueError("it does not decompress")
    return plain


def _unzstd(content: bytes) -> bytes:
    # The running system's program, also for a file tree, whose own programs are never run.
    program = Host().which("zstd")
    if program is None:
        raise ValueError("reading it needs the zstd program")
    # head bounds what a damaged file can expand to.
    script = f'"$0" -dcq | head -c {READ_LIMIT}'
    done = subprocess.run(
        ["/bin/sh", "-c", script, program], input=content, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    if done.stderr or len(done.stdout) >= READ_LIMIT:
        raise ValueError("it does not decompress")
    return done.stdout
