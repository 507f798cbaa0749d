# SPDX-License-Identifier: GPL-3.0-or-later
"""Scratch folders that can be found again after a power cut.

Each call has a locked folder in /var/tmp. Scratch space anywhere else has the same name, and is linked from it.
"""

import contextlib
import fcntl
import os
import shutil
import stat
import tempfile
from typing import Iterator, List, Optional

from .._errors import MitigationError

HOMES = ("/var/tmp", "/tmp")
_PREFIX = "specfleet-scratch-"
_LINK = "elsewhere"
_SPARE_MEGABYTES = 32


def choose_parent(wanted: Optional[str], megabytes: int = 0, executable: bool = False) -> str:
    """The folder to make scratch space in, checked for room."""
    if wanted:
        if not os.path.isdir(wanted) or (os.path.realpath(wanted) + "/").startswith(("/dev/", "/proc/", "/sys/")):
            raise MitigationError(f"scratch_dir must be an existing folder outside /dev, /proc and /sys: {wanted}.")
        candidates = [wanted]
    else:
        candidates = [*HOMES, "/var/lib", os.path.expanduser("~")] if executable else list(HOMES)
    for folder in candidates:
        if not os.access(folder, os.W_OK | os.X_OK):
            continue
        space = os.statvfs(folder)
        if executable and space.f_flag & os.ST_NOEXEC:
            continue
        free = space.f_bavail * space.f_frsize // 2**20
        if megabytes and free < megabytes + _SPARE_MEGABYTES:
            raise MitigationError(
                f"The workload needs {megabytes + _SPARE_MEGABYTES} MB in {folder}, which has {free} MB free. "
                "Make room, or set its option scratch_dir."
            )
        return folder
    need = "writable and not mounted noexec" if executable else "writable"
    raise MitigationError(
        f"The workload needs a folder that is {need} (tried {', '.join(candidates)}). Set scratch_dir."
    )


@contextlib.contextmanager
def scratch_folder(parent: str) -> Iterator[str]:
    """A new folder that others can pass through but not list."""
    while True:
        home = tempfile.mkdtemp(prefix=_PREFIX, dir=choose_parent(None))
        with contextlib.suppress(FileNotFoundError):
            lock = os.open(home, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Another call's sweep can take the folder in the instant before it is locked.
            if os.path.isdir(home):
                break
            os.close(lock)
    try:
        folder = os.path.join(parent, os.path.basename(home))
        if not os.path.samefile(parent, os.path.dirname(home)):
            os.symlink(folder, os.path.join(home, _LINK))
            os.fsync(lock)
            os.mkdir(folder, 0o700)
        os.chmod(folder, 0o711)
        yield folder
    finally:
        _remove(home)
        os.close(lock)


def sweep_scratch() -> List[str]:
    """Remove the scratch folders that no running call holds, and name them."""
    removed = []
    for parent in HOMES:
        for name in os.listdir(parent) if os.access(parent, os.R_OK) else []:
            if name.startswith(_PREFIX):
                home = os.path.join(parent, name)
                with contextlib.suppress(OSError):
                    lock = os.open(home, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        if os.geteuid() in (0, os.fstat(lock).st_uid) and _remove(home):
                            removed.append(home)
                    finally:
                        os.close(lock)
    return removed


def _remove(home: str) -> bool:
    with contextlib.suppress(OSError):
        other = os.readlink(os.path.join(home, _LINK))
        # Anybody can make a folder in /tmp, so a link is believed only about its owner's folder of the same name.
        ours = os.path.basename(other) == os.path.basename(home) and os.lstat(other).st_uid == os.lstat(home).st_uid
        if ours and not _remove_tree(other):
            return False
    return _remove_tree(home)


def _remove_tree(folder: str) -> bool:
    # What a user's command mounted in its scratch folder is not ours to delete.
    inside = os.fsencode(os.path.realpath(folder)).replace(b" ", b"\\040") + b"/"
    with open("/proc/self/mounts", "rb") as mounts:
        if any(line.split()[1].startswith(inside) for line in mounts):
            return False
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.lexists(folder) and os.geteuid() != 0:
        # Some builds leave read-only folders.
        for parent, names, __ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    with contextlib.suppress(OSError):
                        os.chmod(path, stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)
    return not os.path.lexists(folder)
