# SPDX-License-Identifier: GPL-3.0-or-later
"""Changing several files as one, and what we remember on the host between runs."""

import contextlib
import errno
import json
import os
import shutil
import stat
from typing import Any, Dict, Iterator, List, Optional, Sequence

from .._errors import MitigationError
from .._host import Host
from .._secrets import mask
from . import efi
from .checkpoint import checkpoint

# New contents by path, in the order of writing. None removes the file.
Edits = Dict[str, Optional[str]]

STATE_FOLDER = "/var/lib/specfleet/boot"
PARTITIONS = ("/efi", "/boot/efi", "/boot")
# Where ESPs are mounted that the host does not mount itself, each in a folder named for its UUID.
ESP_MOUNTS = "/run/specfleet-esps"
_BOOT_FOLDERS = ("/boot/grub", "/boot/grub2", "/etc/kernel", "/etc/default", "/etc/default/grub.d", STATE_FOLDER)
# efivarfs takes no draft, but its stand-in in a file tree does.
_RUN_FOLDERS = ("/var/lib/specfleet", "/etc/systemd/system", "/run/systemd/system", "/etc/profile.d", efi.FOLDER)
_PRIVATE = 0o600
TRY_AGAIN = "Once the disk takes writes again, repeat the change or run mitigation_restore.yml."


class Unfinished(MitigationError):
    """A change failed and could not be taken back either. What it has written must stay, to be resolved later."""


def read_existing(host: Host, path: str) -> Optional[str]:
    """None only for a file that is not there: an unreadable one must never pass for a missing one."""
    text = host.read(path)
    if text is None and host.exists(path):
        raise MitigationError(f"Cannot read {path}. Run as root (become: true).")
    return text


def has_password(text: str) -> bool:
    return mask(text) != text


def mode_of(host: Host, path: str) -> Optional[int]:
    return stat.S_IMODE(os.stat(host.path(path)).st_mode) if host.exists(path) else None


def put(host: Host, path: str, text: Optional[str], mode: Optional[int] = None) -> None:
    """Without `mode` a file keeps its own, unless it is given a password: that may come from a private file."""
    if text is None:
        changed = host.remove(path)
        if path.startswith(STATE_FOLDER):
            remove_if_empty(host, STATE_FOLDER)
            remove_if_empty(host, os.path.dirname(STATE_FOLDER))
    else:
        changed = True
        if has_password(text) and ("specfleet" in path or not has_password(host.read(path) or "")):
            _set_mode(host, path, _PRIVATE)
            host.write(path, text, _PRIVATE)
        else:
            host.write(path, text)
        if host.read(path) != text:
            raise MitigationError(f"{path} does not hold what was just written to it. Check its file system.")
        _set_mode(host, path, mode)
    if changed and path.startswith("/boot/"):
        checkpoint(host, path)


def shorten(host: Host, path: str, text: Optional[str], mode: Optional[int] = None) -> None:
    """put() that needs no room: a full disk must not keep a host in its trial."""
    try:
        put(host, path, text, mode)
    except MitigationError as error:
        if text is None or getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        overwrite(host, path, text)
        _set_mode(host, path, mode)
        checkpoint(host, path)


def overwrite(host: Host, path: str, text: str) -> None:
    """Write in place, which takes no new block and no new name."""
    try:
        with open(host.path(path), "r+b") as file:
            file.write(text.encode("utf-8", "surrogateescape"))
            file.flush()
            if os.fstat(file.fileno()).st_size > file.tell():
                file.truncate()
            os.fsync(file.fileno())
    except OSError as error:
        raise MitigationError(f"Cannot write {path}: {error.strerror}.") from error


def put_all(host: Host, edits: Edits, modes: Dict[str, Optional[int]]) -> List[str]:
    """As many as the disk takes; returns the others. In their order: Fedora's hooks compare the templates' ages."""
    stuck = []
    for path, text in edits.items():
        try:
            put(host, path, text, modes[path])
        except MitigationError:
            if host.read(path) != text:
                stuck.append(path)
    return stuck


def _set_mode(host: Host, path: str, mode: Optional[int]) -> None:
    if mode is None or mode_of(host, path) in (None, mode):
        return
    try:
        os.chmod(host.path(path), mode)
    except OSError as error:
        # FAT refuses: all its files have the one mode that the mount gives them.
        if error.errno != errno.EPERM:
            raise MitigationError(f"Cannot set the mode of {path}: {error.strerror}.") from error


def drafts(host: Host) -> List[str]:
    """The temporary files that an interrupted write of ours has left, anywhere on the host."""
    return boot_drafts(host) + _drafts_in(host, _RUN_FOLDERS)


def boot_drafts(host: Host) -> List[str]:
    """Without those of a run's own files, which that run may be writing at this moment."""
    folders = list(_BOOT_FOLDERS)
    for partition in PARTITIONS:
        vendors = host.list_dir(f"{partition}/EFI")
        folders += [f"{partition}/loader/entries", *(f"{partition}/EFI/{vendor}" for vendor in vendors)]
    for uuid in host.list_dir(ESP_MOUNTS):
        folders += [f"{ESP_MOUNTS}/{uuid}/loader/entries", f"{ESP_MOUNTS}/{uuid}/grub"]
    # The draft for a link lies beside its target.
    paths = [f"{folder}/{name}" for folder in folders for name in host.list_dir(folder)]
    return _drafts_in(host, folders + [os.path.dirname(host.resolve(path)) for path in paths if host.exists(path)])


def _drafts_in(host: Host, folders: Sequence[str]) -> List[str]:
    present = sorted({host.resolve(folder) for folder in set(folders) if host.exists(folder)})
    return [f"{folder}/{name}" for folder in present for name in host.list_dir(folder, ".*.specfleet*~*")]


def remove_drafts(host: Host, paths: Sequence[str]) -> None:
    for path in paths:
        folder, name = os.path.split(path)
        draft = os.path.join(host.path(folder), name)
        if os.path.islink(draft) or not os.path.isdir(draft):
            host.remove(path)
            continue
        try:
            shutil.rmtree(draft)
        except OSError as error:
            raise MitigationError(f"Cannot remove {path}: {error.strerror}.") from error


def remove_if_empty(host: Host, folder: str) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(host.path(folder))


@contextlib.contextmanager
def written(host: Host, edits: Edits) -> Iterator[None]:
    """Make the edits, and take them all back if one of them or the caller's block fails."""
    originals: Edits = {}
    modes = {path: mode_of(host, path) for path in edits}
    try:
        for path, text in edits.items():
            originals[path] = read_existing(host, path)
            put(host, path, text)
        yield
    except Unfinished:
        raise
    except BaseException as failure:
        stuck = put_all(host, originals, modes)
        if stuck:
            raise Unfinished(
                f"{failure} Then {', '.join(stuck)} could not be put back, so the change is not finished. {TRY_AGAIN}"
            ) from failure
        raise


def load_state(host: Host, path: str) -> Dict[str, Any]:
    """Empty if the file is missing or damaged, so that recovery never depends on it."""
    try:
        state = json.loads(host.read(path) or "{}")
    except ValueError:
        return {}
    return state if isinstance(state, dict) else {}


def state_text(state: Dict[str, Any]) -> Optional[str]:
    return json.dumps(state, indent=1, sort_keys=True) + "\n" if state else None
