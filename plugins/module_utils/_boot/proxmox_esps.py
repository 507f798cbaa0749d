# SPDX-License-Identifier: GPL-3.0-or-later
"""The ESPs that proxmox-boot-tool keeps alike. They hold the loader's files, and are normally not mounted."""

import ctypes
import functools
import os
import re
from typing import List, NamedTuple

from .._errors import MitigationError
from .._host import Host
from .files import ESP_MOUNTS
from .storage import mounts

ESP_LIST = "/etc/kernel/proxmox-boot-uuids"

_CLONE_NEWNS = 0x00020000


class Esps(NamedTuple):
    folders: List[str]
    # The UUIDs that no disk has now.
    absent: List[str]
    # Why one that is there cannot be read.
    problems: List[str]


def open_esps(host: Host) -> Esps:
    """A file tree has nothing to mount, and so has none unless they lie where they would be mounted."""
    esps = Esps([], [], [])
    for uuid in dict.fromkeys(re.findall(r"(?m)^([0-9a-fA-F]{4}-[0-9a-fA-F]{4})[ \t\r]*$", host.value(ESP_LIST))):
        device, folder = f"/dev/disk/by-uuid/{uuid}", f"{ESP_MOUNTS}/{uuid}"
        if not host.exists(device if host.is_live else folder):
            esps.absent.append(uuid)
            continue
        try:
            if host.is_live and folder not in [mount.point for mount in mounts(host)]:
                _mount(host, device, folder)
            esps.folders.append(folder)
        except (MitigationError, OSError) as error:
            esps.problems.append(
                f"The ESP {uuid} cannot be mounted ({error}). Run as root, and see 'proxmox-boot-tool status'."
            )
    return esps if host.is_live or esps.folders else Esps([], [], [])


def _mount(host: Host, device: str, folder: str) -> None:
    _hide_our_mounts()
    host.run(["mount", "--make-rslave", "/"])
    os.makedirs(host.path(folder), 0o700, exist_ok=True)
    # The kernel mounts a device twice only in one mode. Read-only, we would make a kernel update skip this ESP.
    host.run(["mount", "-t", "vfat", "-o", "noatime", device, folder])


@functools.lru_cache(maxsize=None)
def _hide_our_mounts() -> None:
    """In a mount namespace of this process's own, they end with it, however it ends."""
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNS):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
