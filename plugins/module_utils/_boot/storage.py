# SPDX-License-Identifier: GPL-3.0-or-later
"""What lies under a path, from the mount table and sysfs."""

import os
import re
from typing import List, NamedTuple, Optional

from .._host import Host

_ROOM_NEEDED = 512 * 1024
_PLAIN_DISK = re.compile(r"(sd|vd|xvd|hd)[a-z]+\d*|(nvme\d+n|mmcblk|(cciss!)?c\d+d)\d+(p\d+)?")


class Mount(NamedTuple):
    point: str
    device_number: str
    filesystem: str
    source: str
    read_only: bool


def mounts(host: Host) -> List[Mount]:
    found = []
    for line in (host.read("/proc/self/mountinfo") or "").splitlines():
        mount, __, filesystem = (part.split() for part in line.partition(" - "))
        if len(mount) >= 6 and len(filesystem) >= 3:
            read_only = "ro" in mount[5].split(",") + filesystem[2].split(",")
            found.append(Mount(mount[4], mount[2], filesystem[0], filesystem[1], read_only))
    return found


def mount_of(host: Host, path: str) -> Optional[Mount]:
    """The last one mounted hides the others."""
    resolved = host.resolve(path) + "/"
    above = [mount for mount in mounts(host) if resolved.startswith(mount.point.rstrip("/") + "/")]
    return max(reversed(above), key=lambda mount: len(mount.point), default=None)


def abstraction(host: Host, mount: Mount) -> Optional[str]:
    """What stands between the file system and a disk that firmware can write; None for nothing."""
    node = f"/sys/dev/block/{mount.device_number}"
    name = os.path.basename(host.resolve(node if host.exists(node) else mount.source))
    if _PLAIN_DISK.fullmatch(name):
        return None
    if re.match(r"md\d", name):
        return f"software RAID ({mount.source})"
    owner = (host.read(f"/sys/block/{name}/dm/uuid") or "").partition("-")[0]
    kind = {"LVM": "LVM", "CRYPT": "an encrypted volume"}.get(owner, "a device that is not a plain partition")
    return f"{kind} ({mount.source})"


def write_refusals(host: Host, folder: str) -> List[str]:
    mount = mount_of(host, folder)
    if mount and mount.read_only:
        return [f"{folder} is mounted read-only. Mount {mount.point} read-write."]
    try:
        usage = os.statvfs(host.path(folder))
    except OSError:
        return []
    free = usage.f_bfree * usage.f_frsize
    if usage.f_blocks and free < _ROOM_NEEDED:
        return [f"The file system of {folder} is full ({free // 1024} KiB free). Remove old kernels to make room."]
    if usage.f_files and not usage.f_ffree:
        return [f"The file system of {folder} is full (no free inodes). Remove some files."]
    return []
