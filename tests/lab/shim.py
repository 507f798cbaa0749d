# SPDX-License-Identifier: GPL-3.0-or-later
"""Images that start through Debian's signed shim: one for Secure Boot, and one laid out as Red Hat's family is."""

from pathlib import Path

from . import qemu
from .debian import download_from_testing
from .image import DISK_BYTES, RECIPE, Image, ensure_image
from .installer import derived, run_script
from .support import run_program

_FROM_TESTING = "grub-efi-amd64-bin grub-efi-amd64-signed tuned"


def ensure_secure_boot_image(tools: bool) -> Image:
    base, script = ensure_image("signed", tools), RECIPE / "install-secure-boot.sh"

    def install(draft: Image, work: Path, log: Path) -> None:
        run_program("cp", "--sparse=always", base.disk, draft.disk)
        run_script(script, base, draft.disk, work, log)

    return derived("secure-boot-tools" if tools else "secure-boot", base, [script], install)


def ensure_bls_image(tools: bool) -> Image:
    base, script = ensure_image("signed", tools), RECIPE / "install-bls.sh"
    files = sorted(path for path in (RECIPE / "bls").rglob("*") if path.is_file())

    def install(draft: Image, work: Path, log: Path) -> None:
        packages, archive = work / "packages", work / "files.tar"
        download_from_testing(_FROM_TESTING, packages)
        run_program("tar", "-cf", archive, "-C", packages, ".", "-C", RECIPE, "bls")
        run_program("truncate", f"--size={DISK_BYTES}", draft.disk)
        disks = [*qemu.virtio_disk(archive, writable=False), *qemu.virtio_disk(draft.disk, writable=True)]
        run_script(script, base, qemu.overlay(base.disk, work / "system.qcow2"), work, log, disks)

    return derived("bls-tools" if tools else "bls", base, [script, *files], install)
