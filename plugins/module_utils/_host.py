# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's files and programs: the running system, or a file tree that stands for one."""

import contextlib
import errno
import fnmatch
import os
import shutil
import subprocess
from typing import IO, List, NamedTuple, Optional, Sequence

from ._errors import MitigationError

READ_LIMIT = 64 * 1024 * 1024
_PIECE = 64 * 1024
_MOST_LINKS = 40
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Completed(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Host:
    """Every path given to or returned by a method is as the host itself sees it, except the result of path()."""

    def __init__(self, root: Optional[str] = None) -> None:
        self.root = os.path.realpath(os.path.expanduser(root or "/"))
        if not os.path.isdir(self.root):
            raise MitigationError(f"The sysroot '{root}' is not a folder. Name the top of an unpacked file tree.")

    @property
    def is_live(self) -> bool:
        return self.root == "/"

    def has_container_marks(self) -> bool:
        marks = ("/.dockerenv", "/run/.containerenv", "/run/systemd/container")
        return any(map(self.exists, marks)) or (self.exists("/proc/vz") and not self.exists("/proc/bc"))

    def resolve(self, path: str) -> str:
        """Follow symbolic links as the host would, so that an absolute link never leaves a sysroot."""
        resolved: List[str] = []
        pending = path.split("/")[::-1]
        links = 0
        while pending:
            part = pending.pop()
            if part == "..":
                del resolved[-1:]
            elif part not in ("", "."):
                try:
                    target = os.readlink(os.path.join(self.root, *resolved, part))
                except OSError:
                    resolved.append(part)
                    continue
                links += 1
                if links > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
                if target.startswith("/"):
                    resolved = []
                pending.extend(target.split("/")[::-1])
        return "/" + "/".join(resolved)

    def path(self, path: str) -> str:
        """Where this process finds the file."""
        return path if self.is_live else self.root + self.resolve(path)

    def exists(self, path: str) -> bool:
        try:
            return os.path.exists(self.path(path))
        except OSError:
            return False

    def list_dir(self, path: str, pattern: str = "*") -> List[str]:
        """Sorted names in a folder; none if it is missing or unreadable."""
        try:
            return sorted(fnmatch.filter(os.listdir(self.path(path)), pattern))
        except OSError:
            return []

    def read_bytes(self, path: str, limit: int = READ_LIMIT) -> Optional[bytes]:
        """At most `limit` bytes; None if the file is missing or unreadable, which exists() tells apart."""
        try:
            # Non-blocking, or a FIFO in somebody's file tree would hang the read.
            with open(self.path(path), "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
                # In pieces: /proc/sys allocates as much as is asked for, and refuses megabytes.
                content = bytearray()
                while len(content) < limit:
                    piece = file.read(min(_PIECE, limit - len(content)))
                    if not piece:
                        break
                    content += piece
                return bytes(content)
        except OSError:
            return None

    def read(self, path: str, limit: int = READ_LIMIT) -> Optional[str]:
        """Text that write() turns back into the same bytes, whatever they were."""
        content = self.read_bytes(path, limit)
        return None if content is None else content.decode("utf-8", "surrogateescape")

    def value(self, path: str, limit: int = READ_LIMIT) -> str:
        """What a small file says, without the white space around it; empty if it cannot be read."""
        return (self.read(path, limit) or "").strip()

    def write(self, path: str, text: str, mode: int = 0o644) -> None:
        """Replace a file atomically and durably. It keeps its owner, mode and labels, and a link stays a link."""
        target = os.path.realpath(self.path(path))
        folder, name = os.path.split(target)
        # A name that no loader or generator picks up, should the power fail before the rename.
        draft = os.path.join(folder, f".{name}.specfleet~")
        try:
            os.makedirs(folder, exist_ok=True)
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(text.encode("utf-8", "surrogateescape"))
                file.flush()
                _copy_attributes(target, draft, mode)
                os.fsync(file.fileno())
                # FAT points the new name at the contents only when the file is flushed again. Until then the name
                # leads to the old contents, which are not freed while they are open.
                with _held_open(target):
                    os.rename(draft, target)
                    os.fsync(file.fileno())
            _sync_folder(folder)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise MitigationError(
                f"Cannot write {path}: {error.strerror}. Check that its file system is writable and has room."
            ) from error

    def set_value(self, path: str, word: str) -> None:
        """Write to one of the kernel's own files, which cannot be replaced."""
        try:
            with open(os.open(self.path(path), os.O_WRONLY | os.O_TRUNC), "wb", buffering=0) as file:
                file.write(word.encode("ascii") + b"\n")
        except OSError as error:
            raise MitigationError(f"The kernel did not take '{word}' for {path}: {error.strerror}.") from error

    def remove(self, path: str) -> bool:
        """Delete a file durably, and say whether there was one."""
        folder = self.path(os.path.dirname(path))
        try:
            os.unlink(os.path.join(folder, os.path.basename(path)))
            _sync_folder(folder)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise MitigationError(f"Cannot remove {path}: {error.strerror}.") from error
        return True

    def which(self, *names: str) -> Optional[str]:
        """The first of these programs that is installed. A file tree has none: its programs are never run."""
        if not self.is_live:
            return None
        search = SYSTEM_PATH + os.pathsep + os.environ.get("PATH", "")
        return next(filter(None, (shutil.which(name, path=search) for name in names)), None)

    def run(self, argv: Sequence[str], timeout: float = 300, check: bool = True) -> Completed:
        program = self.which(argv[0])
        if program is None:
            raise MitigationError(f"The program {argv[0]} is needed but not installed.")
        command = " ".join(argv)
        try:
            process = subprocess.run(
                [program, *argv[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=dict(os.environ, LC_ALL="C", PATH=SYSTEM_PATH + os.pathsep + os.environ.get("PATH", "")),
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise MitigationError(f"'{command}' did not finish within {timeout:g} seconds.") from error
        except OSError as error:
            raise MitigationError(f"Cannot run '{command}': {error.strerror}.") from error
        done = Completed(
            process.returncode, process.stdout.decode("utf-8", "replace"), process.stderr.decode("utf-8", "replace")
        )
        if check and done.status != 0:
            raise MitigationError(f"'{command}' failed with status {done.status}: {done.stderr.strip()[-600:]}")
        return done


def _held_open(path: str) -> IO[bytes]:
    return open(path if os.path.isfile(path) else os.devnull, "rb")


def _copy_attributes(original: str, draft: str, new_file_mode: int) -> None:
    try:
        wanted = os.stat(original)
    except FileNotFoundError:
        # FAT has no modes of its own and refuses the change.
        with contextlib.suppress(PermissionError):
            os.chmod(draft, new_file_mode)
        return
    present = os.stat(draft)
    if (present.st_uid, present.st_gid) != (wanted.st_uid, wanted.st_gid):
        os.chown(draft, wanted.st_uid, wanted.st_gid)
    if present.st_mode != wanted.st_mode:
        os.chmod(draft, wanted.st_mode & 0o7777)
    try:
        for name in os.listxattr(original):
            os.setxattr(draft, name, os.getxattr(original, name))
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise


def _sync_folder(folder: str) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # efivarfs has nothing to flush and says so.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)
