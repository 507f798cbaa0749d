# SPDX-License-Identifier: GPL-3.0-or-later
"""File trees of Proxmox VE, and a model of what its boot tool does to them."""

from pathlib import Path

from tests.support import boot_trees as trees
from tests.support.boot_trees import ESPS, read, write

KERNELS = ("6.8.12-4-pve", "6.5.13-6-pve")
UUIDS = ("1A2B-3C4D", "9E8F-7A6B")
ZFS_ROOT = "root=ZFS=rpool/ROOT/pve-1 boot=zfs"


def with_grub(root, line=trees.LINE):
    """No boot tool, as on ext4 or XFS."""
    write(root, "etc/default/grub.d/proxmox-ve.cfg", 'GRUB_DISTRIBUTOR="Proxmox VE"\nGRUB_DISABLE_OS_PROBER=true\n')
    return trees.debian_grub(root, line, KERNELS)


def boot_tool_grub(root, line=trees.LINE):
    """On BIOS, or under Secure Boot. /etc/kernel/cmdline is there too, and unused."""
    write(root, "etc/default/grub.d/zfs.cfg", 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX boot=zfs"\n')
    with_grub(root, line)
    for uuid in UUIDS:
        write(root, f"{ESPS}/{uuid}/grub/grubenv", read(root, "boot/grub/grubenv"))
    return _with_boot_tool(root, ZFS_ROOT)


def boot_tool_systemd_boot(root, line=trees.LINE):
    """On UEFI. GRUB's files are there too, and unused."""
    with_grub(root, "quiet")
    trees.set_efi(root, "LoaderInfo", "systemd-boot 252.30-1~deb12u2")
    trees.mount(root, f"/{trees.EFIVARS}", "efivarfs", "efivarfs")
    return _with_boot_tool(root, f"{ZFS_ROOT} {line}")


def _with_boot_tool(root, template):
    trees.mount(root, "/", "zfs", "rpool/ROOT/pve-1")
    write(root, "etc/kernel/proxmox-boot-uuids", "".join(f"{uuid}\n" for uuid in UUIDS))
    write(root, "etc/kernel/cmdline", template + "\n")
    refresh(root)
    trees.boot(root)
    return Path(root)


def pin(root, release):
    write(root, "etc/kernel/proxmox-boot-pin", release + "\n")
    default = f"gnulinux-advanced>gnulinux-{release}-advanced"
    write(root, "etc/default/grub.d/proxmox-kernel-pin.cfg", f'GRUB_DEFAULT="{default}"\n')


def refresh(root):
    pinned = read(root, "etc/kernel/proxmox-boot-pin").strip()
    for esp in (f"{ESPS}/{uuid}" for uuid in UUIDS):
        if Path(root, esp, "grub").exists():
            write(root, f"{esp}/grub/grub.cfg", trees.generated_config(root).replace("\t/boot/", "\t/"))
            continue
        write(root, f"{esp}/loader/loader.conf", f"timeout 3\ndefault proxmox-{f'{pinned}.conf' if pinned else '*'}\n")
        options = (read(root, "etc/kernel/cmdline") or read(root, "proc/cmdline")).split("\n")[0]
        for release in KERNELS:
            files = [f"/EFI/proxmox/{release}/{name}-{release}" for name in ("vmlinuz", "initrd.img")]
            for file in files:
                write(root, esp + file, "copy")
            entry = f"version  {release}\noptions  {options}\nlinux    {files[0]}\ninitrd   {files[1]}\n"
            write(root, f"{esp}/loader/entries/proxmox-{release}.conf", "title    Proxmox VE\n" + entry)
