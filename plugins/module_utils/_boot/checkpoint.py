# SPDX-License-Identifier: GPL-3.0-or-later
"""Making a change visible to a boot loader.

fsync() gets a new name only as far as the file system's journal, and loaders replay no journal. After a power cut they
would miss a new file, or read a replaced one from blocks that have been freed.
"""

import fcntl
import os
import signal
import struct

from .._errors import MitigationError
from .._host import Host
from .storage import mount_of

_EXT4_IOC_CHECKPOINT = 0x4004662B  # Since Linux 5.13.
_FIFREEZE, _FITHAW = 0xC0045877, 0xC0045878
_NO_FLAGS = struct.pack("I", 0)


def checkpoint(host: Host, path: str) -> None:
    """Empty the journal of the file system that holds this file, where that can be done without stalling the host."""
    mount = mount_of(host, path) if host.is_live else None
    if mount is None or mount.filesystem not in ("ext3", "ext4", "xfs"):
        return
    folder = os.open(os.path.dirname(os.path.realpath(host.path(path))), os.O_RDONLY)
    try:
        if mount.filesystem != "xfs" and _accepted(folder, _EXT4_IOC_CHECKPOINT):
            return
        # A freeze holds up every writer, which is harmless only on a file system of the loader's own.
        if os.fstat(folder).st_dev != os.stat("/").st_dev:
            _freeze_and_thaw(folder, mount.point)
    finally:
        os.close(folder)


def _freeze_and_thaw(folder: int, mount_point: str) -> None:
    # A lost connection must not leave it frozen.
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGINT, signal.SIGTERM))
    try:
        if _accepted(folder, _FIFREEZE) and not _accepted(folder, _FITHAW):
            raise MitigationError(f"{mount_point} may still be frozen. Run 'fsfreeze --unfreeze {mount_point}'.")
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _accepted(descriptor: int, request: int) -> bool:
    try:
        fcntl.ioctl(descriptor, request, _NO_FLAGS)
    except OSError:
        return False
    return True
