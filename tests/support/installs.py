# SPDX-License-Identifier: GPL-3.0-or-later
"""File trees of eleven ordinary installs, each on the disks that its installer gives it."""

import shutil
from pathlib import Path

from tests.support import boot_trees as trees
from tests.support import proxmox_trees
from tests.support.boot_trees import mount, uefi, write


def _on_lvm(root, volume):
    write(root, "sys/block/dm-0/dm/name", f"{volume}\n")
    write(root, "sys/block/dm-0/dm/uuid", "LVM-Zq3\n")
    mount(root, "/", "ext4", f"/dev/mapper/{volume}")
    return uefi(root)


def rhel_9(root, line):
    return _on_lvm(trees.el9(root, line), "rhel-root")


def rhel_9_cloud(root, line):
    return uefi(trees.image_builder(root, line))


def amazon_linux(root, line):
    return trees.amazon_linux_2(root, line)


def ubuntu_lvm(root, line):
    write(trees.debian_grub(root, line), "etc/os-release", "ID=ubuntu\nID_LIKE=debian\n")
    mount(root, "/boot", "ext4", "/dev/nvme0n1p2")
    return _on_lvm(root, "ubuntu--vg-ubuntu--lv")


def debian_raid1(root, line):
    """On BIOS, as rented servers often are."""
    mount(trees.debian_grub(root, line), "/boot", "ext4", "/dev/md1")
    return Path(root)


def sles_btrfs(root, line):
    mount(trees.suse_grub(root, line), "/", "btrfs", "/dev/nvme0n1p2")
    return uefi(root)


def proxmox_lvm(root, line):
    return _on_lvm(proxmox_trees.with_grub(root, line), "pve-root")


def coreos(root, line):
    write(trees.image_builder(root, line), "run/ostree-booted", "")
    shutil.rmtree(Path(root, "boot/loader/entries"))
    kernel, initramfs = (f"/ostree/fcos-5d1e/{name}-{trees.KERNELS[0]}" for name in ("vmlinuz", "initramfs"))
    options = f"{trees.ROOT} {line} ostree=/ostree/boot.1/fcos/5d1e/0"
    write(
        root, "boot/loader/entries/ostree-1.conf", f"version 1\noptions {options}\nlinux {kernel}\ninitrd {initramfs}\n"
    )
    write(root, f"boot{kernel}", "kernel")
    write(root, f"boot{initramfs}", "initramfs")
    trees.boot(root)
    return Path(root)


INSTALLS = {
    "rhel_9": rhel_9,
    "rhel_9_cloud": rhel_9_cloud,
    "amazon_linux": amazon_linux,
    "ubuntu_lvm": ubuntu_lvm,
    "ubuntu_cloud": trees.ubuntu_cloud,
    "debian": trees.debian_grub,
    "debian_raid1": debian_raid1,
    "sles_btrfs": sles_btrfs,
    "proxmox_zfs": proxmox_trees.boot_tool_systemd_boot,
    "proxmox_lvm": proxmox_lvm,
    "coreos": coreos,
}
