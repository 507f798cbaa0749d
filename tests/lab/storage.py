# SPDX-License-Identifier: GPL-3.0-or-later
"""Images with /boot on software RAID or in LVM. A guest assembles them; this machine only sees files."""

from pathlib import Path

from . import qemu
from .image import RECIPE, Image, ensure_image
from .installer import derived, run_script
from .spec import Spec

_DISK_BYTES = 4400 << 20


def ensure_storage_image(spec: Spec) -> Image:
    base, script = ensure_image("installer", spec.tools), RECIPE / "install-on.sh"

    def install(draft: Image, work: Path, log: Path) -> None:
        for number in range(2 if spec.storage == "raid1" else 1):
            with (draft.folder / f"disk{number or ''}.raw").open("wb") as disk:
                disk.truncate(_DISK_BYTES)
        disks = qemu.virtio_disk(base.disk, writable=False)
        disks += [word for path in draft.disks for word in qemu.virtio_disk(path, writable=True)]
        system = qemu.overlay(base.disk, work / "system.qcow2")
        run_script(script, base, system, work, log, disks, f"storage={spec.storage} esp={spec.esp}")

    return derived(f"{spec.storage}-{spec.esp}-esp" + ("-tools" if spec.tools else ""), base, [script], install)
