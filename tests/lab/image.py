# SPDX-License-Identifier: GPL-3.0-or-later
"""Builds the guests' disk images and caches them outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import qemu
from .support import LabError, find_program, last_lines, mortal, progress, run_program

RECIPE = Path(__file__).resolve().parent / "recipe"
DISK_BYTES = 4 << 30
INSTALL_SECONDS = 900
COMMON_PACKAGES = (
    "linux-image-6.12-cloud-amd64,grub-pc-bin,grub2-common,systemd,systemd-boot,"
    "busybox,openssh-server,procps,python3,sudo"
)
STOCK_PACKAGES = ",systemd-sysv,dbus,libpam-systemd,zstd"
# Each flavour's folder in the recipe, and its packages.
FLAVOURS = {
    "slim": ("slim", ""),
    "stock": ("stock", STOCK_PACKAGES),
    "dracut": ("stock", f"{STOCK_PACKAGES},dracut-core"),
    "installer": ("stock", f"{STOCK_PACKAGES},mdadm,lvm2,grub-efi-amd64-bin,efibootmgr,dosfstools,e2fsprogs,fdisk"),
    "signed": (
        "stock",
        f"{STOCK_PACKAGES},shim-signed,grub-efi-amd64-signed,efibootmgr,dosfstools,fdisk,lvm2,xfsprogs,dracut-core,"
        # What tuned needs.
        "ethtool,gawk,polkitd,python3-dbus,python3-gi,python3-linux-procfs,python3-pyudev,virt-what",
    ),
}
TOOL_PACKAGES = (
    ",redis-server,redis-tools,nginx,wrk,binutils,zstd,xz-utils,stress-ng,postmark,bonnie++,sockperf,gcc,make,libc6-dev"
)


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def disk(self) -> Path:
        return self.folder / "disk.raw"

    @property
    def disks(self) -> list[Path]:
        return sorted(self.folder.glob("disk*.raw"))

    @property
    def user_key(self) -> Path:
        return self.folder / "user_key"

    @property
    def host_key(self) -> Path:
        return self.folder / "host_key"

    @property
    def host_public_key(self) -> str:
        return (self.folder / "host_key.pub").read_text().strip()


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "specfleet-lab"
    return Path(os.environ.get("SPECFLEET_LAB_CACHE") or default).resolve()


def ensure_image(flavour: str, tools: bool) -> Image:
    """The cached image, built first if the recipe has changed."""
    recipe, own_packages = FLAVOURS[flavour]
    packages = COMMON_PACKAGES + own_packages + (TOOL_PACKAGES if tools else "")
    name = f"{flavour}-tools" if tools else flavour
    return cached(name, _recipe_hash(recipe, packages), lambda draft, log: _build(draft, name, recipe, packages, log))


def cached(name: str, version: str, fill: Callable[[Image, Path], None]) -> Image:
    """If the cache lacks the image, `fill` is given an empty draft of it and the path of a log."""
    cache = cache_folder()
    image = Image(cache / f"{name}-{version}")
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{name}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"{name} image: waiting for another build")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.folder.exists():
            draft = Image(Path(tempfile.mkdtemp(prefix="building-", dir=cache)))
            log = cache / f"{name}.log"
            log.write_text("")
            try:
                fill(draft, log)
                draft.folder.rename(image.folder)
            finally:
                shutil.rmtree(draft.folder, ignore_errors=True)
            progress(f"{name} image: ready in {image.folder}")
    return image


def _recipe_hash(flavour: str, packages: str) -> str:
    digest = hashlib.sha256(packages.encode())
    for path in sorted([RECIPE / "make-disk.sh", *(RECIPE / "common").rglob("*"), *(RECIPE / flavour).rglob("*")]):
        if path.is_file():
            digest.update(b"\0".join([bytes(path.relative_to(RECIPE)), path.read_bytes(), b""]))
    return digest.hexdigest()[:12]


def _build(draft: Image, name: str, flavour: str, packages: str, log: Path) -> None:
    for program in ("mmdebstrap", "sfdisk", "mkfs.vfat", "mkfs.ext4", "qemu-system-x86_64"):
        find_program(program)
    for key in ("host_key", "user_key"):
        run_program("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", draft.folder / key)
    progress(f"{name} image: installing Debian 12, once only (log: {log})")
    _make_disk(draft, flavour, packages, log)
    progress(f"{name} image: installing GRUB and systemd-boot inside the guest")
    kernel = draft.folder / "vmlinuz"
    run_installer(draft.disk, kernel, "init=/lab-setup/install-loaders.sh", log)
    kernel.unlink()


def _make_disk(draft: Image, flavour: str, packages: str, log: Path) -> None:
    with draft.disk.open("wb") as disk:
        disk.truncate(DISK_BYTES)
    as_root = [] if os.geteuid() == 0 else [find_program("sudo"), "--preserve-env=http_proxy,https_proxy"]
    command = [*as_root, "setsid", "--wait", "sh", str(RECIPE / "make-disk.sh"), str(draft.folder), flavour, packages]
    # The script stops when its standard input closes, so also when this process dies.
    with (
        log.open("ab") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output) as script,
    ):
        try:
            script.wait()
        finally:
            # Closes its input, and waits until it has removed the files that only root can.
            script.communicate()
    if script.returncode:
        raise _failure("Installing Debian", log)


def run_installer(disk: Path, kernel: Path, start: str, log: Path, options: Sequence[str] = ()) -> None:
    """Boot the disk with `start` at the end of the kernel's line, until its script says that it has finished."""
    line = "root=/dev/nvme0n1p3 rw rootwait console=ttyS0 quiet panic=-1 no_timer_check norandmaps mitigations=off"
    command = [
        *qemu.machine(disk, log, cpu="qemu64,+rdrand"),
        *options,
        *("-no-reboot", "-kernel", str(kernel), "-append", f"{line} {start}"),
    ]
    try:
        with log.open("ab") as errors:
            subprocess.run(mortal(command), stderr=errors, timeout=INSTALL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise _failure(f"Installing the loaders within {INSTALL_SECONDS} s", log) from None
    if b"lab: loaders installed" not in log.read_bytes():
        raise _failure("Installing the loaders", log)


def _failure(step: str, log: Path) -> LabError:
    return LabError(f"{step} failed. {log} ends:\n{last_lines(log.read_text(errors='replace'))}")
