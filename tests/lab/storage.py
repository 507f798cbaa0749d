# SPDX-License-Identifier: GPL-3.0-or-later
"""Images with /boot on software RAID or in LVM. A guest assembles them; this machine only sees files."""

import hashlib
import shutil
from pathlib import Path

from . import qemu
from .image import RECIPE, Image, cached, ensure_image, run_installer
from .spec import Spec
from .support import progress, run_program

_SCRIPT = RECIPE / "install-on.sh"
_DISK_BYTES = 4400 << 20
_ROOT_OFFSET = 256 << 20
# The script arrives as the first virtio disk.
_START = 'init=/bin/sh -- -c "mount -t devtmpfs devtmpfs /dev; /sbin/modprobe virtio_blk; . /dev/vda"'


def ensure_storage_image(spec: Spec) -> Image:
    base = ensure_image("installer", spec.tools)
    name = f"{spec.storage}-{spec.esp}-esp" + ("-tools" if spec.tools else "")
    version = hashlib.sha256(base.folder.name.encode() + _SCRIPT.read_bytes()).hexdigest()[:12]

    def fill(draft: Image, log: Path) -> None:
        progress(f"{name} image: installing inside a guest, once only (log: {log})")
        _install(base, draft, spec, log)

    return cached(name, version, fill)


def _install(base: Image, draft: Image, spec: Spec, log: Path) -> None:
    for key in base.folder.glob("*_key*"):
        (draft.folder / key.name).hardlink_to(key)
    for number in range(2 if spec.storage == "raid1" else 1):
        with (draft.folder / f"disk{number or ''}.raw").open("wb") as disk:
            disk.truncate(_DISK_BYTES)
    work = draft.folder / "work"
    work.mkdir()
    system = qemu.overlay(base.disk, work / "system.qcow2")
    run_program("debugfs", "-R", f'rdump /boot "{work}"', f"{base.disk}?offset={_ROOT_OFFSET}")
    (kernel,) = work.glob("boot/vmlinuz-*")
    script = work / "script"
    script.write_text(_SCRIPT.read_text().ljust(1 << 16, "\n"))
    options = [word for path in (script, base.disk) for word in qemu.virtio_disk(path, writable=False)]
    options += [word for path in draft.disks for word in qemu.virtio_disk(path, writable=True)]
    run_installer(system, kernel, f"storage={spec.storage} esp={spec.esp} {_START}", log, options)
    shutil.rmtree(work)
