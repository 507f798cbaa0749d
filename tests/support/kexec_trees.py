# SPDX-License-Identifier: GPL-3.0-or-later
"""Models of kexec on a file tree, and of kernels as PE files. They share no code with the collection."""

import re
import shutil
import struct
import uuid
from pathlib import Path

from tests.support import boot_trees
from tests.support.boot_trees import read, write


def take_one_shots_away(root):
    """GRUB's files are on RAID, and the EFI variables are read-only."""
    table = read(root, "proc/self/mountinfo").replace("/dev/nvme0n1p", "/dev/md")
    write(root, "proc/self/mountinfo", table.replace("efivars rw", "efivars ro").replace("efivarfs rw", "efivarfs ro"))


def is_loaded(root):
    return read(root, "sys/kernel/kexec_loaded") == "1\n"


def loaded(root):
    """The image's line, and the files that it came from."""
    line, *files = read(root, "run/kexec-image").split("\n")
    return line, files


def forget_image(root):
    """As any new kernel does."""
    if is_loaded(root):
        write(root, "sys/kernel/kexec_loaded", "0\n")
        Path(root, "run/kexec-image").unlink(missing_ok=True)


def start_image(root):
    """The tree's line after `systemctl kexec`, which with nothing loaded is an ordinary reboot."""
    if not is_loaded(root):
        return boot_trees.boot(root)
    line, files = loaded(root)
    if release := re.search(r"vmlinuz-([^/]+)$|([^/]+)/linux$", files[0]):
        write(root, "proc/sys/kernel/osrelease", f"{release[1] or release[2]}\n")
    write(root, "proc/cmdline", line + "\n")
    write(root, "proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
    forget_image(root)
    return line


def pe_file(signed=False, **sections):
    """A 64-bit PE file whose sections are padded, as a linker's are."""
    optional = bytearray(240)
    struct.pack_into("<H", optional, 0, 0x20B)
    struct.pack_into("<II", optional, 112 + 4 * 8, *((4096, 1400) if signed else (0, 0)))
    headers = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40)
    headers += b"PE\0\0" + struct.pack("<HHIIIHH", 0x8664, len(sections), 0, 0, 0, len(optional), 0) + optional
    body = b""
    for name, content in sections.items():
        padded = content + bytes(-len(content) % 512)
        headers += struct.pack("<8sIIII16x", f".{name}".encode(), len(content), 0, len(padded), 1024 + len(body))
        body += padded
    return headers.ljust(1024, b"\0") + body


def make_uki_host(root, loader="systemd-boot 257", **sections):
    """From a tree with systemd-boot. With no loader, the firmware starts the UKI."""
    usual = {"linux": b"kernel", "uname": boot_trees.KERNELS[0].encode(), "initrd": b"main", "ucode": b"early"}
    line = f"{boot_trees.ROOT} {boot_trees.LINE}"
    given = {name: content for name, content in (usual | sections).items() if content}
    write(root, "boot/efi/EFI/Linux/debian.efi", pe_file(cmdline=line.encode(), **given))
    shutil.rmtree(Path(root, "boot/efi/loader/entries"))
    write(root, "proc/cmdline", line + "\n")
    for name, value in {"StubInfo": "systemd-stub 257", "LoaderInfo": loader}.items():
        boot_trees.set_efi(root, name, value)
    return root
