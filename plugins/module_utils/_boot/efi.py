# SPDX-License-Identifier: GPL-3.0-or-later
"""The EFI variables through which boot loaders and the system talk."""

from typing import Optional

from .._host import Host

FOLDER = "/sys/firmware/efi/efivars"
_LOADER_VENDOR = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
_SECURE_BOOT = f"{FOLDER}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_ATTRIBUTES = b"\x07\0\0\0"


def _path(name: str) -> str:
    return f"{FOLDER}/{name}-{_LOADER_VENDOR}"


def variable(host: Host, name: str) -> str:
    """Empty when it is not set."""
    content = host.read_bytes(_path(name), 4096) or b""
    return content[len(_ATTRIBUTES) :].decode("utf-16-le", "replace").partition("\0")[0]


def secure_boot(host: Host) -> bool:
    return (host.read_bytes(_SECURE_BOOT, 8) or b"")[len(_ATTRIBUTES) :] == b"\x01"


def set_one_shot(host: Host, entry: Optional[str]) -> None:
    if host.is_live:
        host.run(["bootctl", "set-oneshot", entry or ""])
    elif entry:
        host.write(_path("LoaderEntryOneShot"), (_ATTRIBUTES + f"{entry}\0".encode("utf-16-le")).decode())
    else:
        host.remove(_path("LoaderEntryOneShot"))
