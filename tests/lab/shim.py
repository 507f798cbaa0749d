# SPDX-License-Identifier: GPL-3.0-or-later
"""Images that start through Debian's signed shim: one for Secure Boot, and one laid out as Red Hat's family is."""

import shlex
from pathlib import Path

from . import qemu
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
        _download_from_testing(packages)
        run_program("tar", "-cf", archive, "-C", packages, ".", "-C", RECIPE, "bls")
        run_program("truncate", f"--size={DISK_BYTES}", draft.disk)
        disks = [*qemu.virtio_disk(archive, writable=False), *qemu.virtio_disk(draft.disk, writable=True)]
        run_script(script, base, qemu.overlay(base.disk, work / "system.qcow2"), work, log, disks)

    return derived("bls-tools" if tools else "bls", base, [script, *files], install)


def _download_from_testing(folder: Path) -> None:
    """Only the guest unpacks them. mmdebstrap lends its own apt set-up, so this machine's sources stay as they are."""
    folder.mkdir()
    # Testing's index expires within a week. Whether an older mirror will do is for this machine's apt settings to say.
    expiry = run_program("apt-config", "dump", "Acquire::Check-Valid-Until").strip()
    download = f"cd {shlex.quote(str(folder))} && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download {_FROM_TESTING}"
    run_program(
        "mmdebstrap",
        *("--variant=extract", "--mode=chrootless", "--architectures=amd64", '--aptopt=Acquire::Languages "none"'),
        *([f"--aptopt={expiry}"] if expiry else []),
        *(f"--extract-hook={download}", "testing", "/dev/null"),
    )
