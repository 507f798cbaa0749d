# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes one image from another, by a script that runs as process 1 of a guest."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from . import qemu
from .image import Image, cached, run_installer
from .support import progress, run_program

_ROOT_OFFSET = 256 << 20
# The script arrives as the first virtio disk.
_START = 'init=/bin/sh -- -c "mount -t devtmpfs devtmpfs /dev; /sbin/modprobe virtio_blk; . /dev/vda"'


def derived(name: str, base: Image, recipe: Iterable[Path], install: Callable[[Image, Path, Path], None]) -> Image:
    """If the cache lacks the image, `install` is given a draft with the base's keys, a scratch folder and a log."""
    version = hashlib.sha256(base.folder.name.encode() + b"".join(path.read_bytes() for path in recipe))

    def fill(draft: Image, log: Path) -> None:
        progress(f"{name} image: installing inside a guest, once only (log: {log})")
        for key in base.folder.glob("*_key*"):
            (draft.folder / key.name).hardlink_to(key)
        with tempfile.TemporaryDirectory(dir=draft.folder) as work:
            install(draft, Path(work), log)

    return cached(name, version.hexdigest()[:12], fill)


def run_script(
    script: Path, base: Image, system: Path, work: Path, log: Path, disks: Sequence[str] = (), variables: str = ""
) -> None:
    """Boot `system`, a copy of the base's disk. `disks` are QEMU's options for vdb and those after it."""
    run_program("debugfs", "-R", f'rdump /boot "{work}"', f"{base.disk}?offset={_ROOT_OFFSET}")
    (kernel,) = work.glob("boot/vmlinuz-*")
    padded = work / "script"
    padded.write_text(script.read_text().ljust(1 << 16, "\n"))
    run_installer(system, kernel, f"{variables} {_START}", log, [*qemu.virtio_disk(padded, writable=False), *disks])
