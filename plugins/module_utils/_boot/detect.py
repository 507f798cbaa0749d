# SPDX-License-Identifier: GPL-3.0-or-later
"""Which loader really booted, and how the distribution keeps its command lines."""

import re
from typing import Optional, Set

from .. import _cmdline as cmdline
from .._errors import MitigationError, Refusal, did_you_mean
from .._host import Host
from . import bls, efi
from .distribution import distributions
from .files import PARTITIONS
from .grub_location import find_config, has_config
from .grub_stacks import BlsGrub, DebianGrub, GenericGrub, RedHatGrub, SuseGrub
from .stack import BootStack, running_line
from .systemd_boot import SystemdBoot

GRUB_STACKS = {stack.name: stack for stack in (DebianGrub, BlsGrub, SuseGrub, RedHatGrub, GenericGrub)}
BOOTLOADERS = ("auto", "grub", "systemd-boot", *GRUB_STACKS, "proxmox-grub", "proxmox-systemd-boot")

_ALIASES = {"grub2": "grub", "sd-boot": "systemd-boot", "grubby": "grub", "bls": "grub-bls"}
_PROXMOX_BOOT_TOOL = "/etc/kernel/proxmox-boot-uuids"
_BY_HAND = "Set the parameters with its own tools."
# These own the command line whichever loader runs underneath.
_MANAGERS = (
    (
        "/run/ostree-booted",
        "ostree",
        "Use 'rpm-ostree kargs'; if a change is lost at reboot, see ostree-finalize-staged.service.",
    ),
    ("/etc/NIXOS", "NixOS", "Set boot.kernelParams."),
    ("/etc/kernelstub/configuration", "kernelstub", "Use 'kernelstub --add-options'."),
    ("/etc/zipl.conf", "zipl", _BY_HAND),
    ("/sys/firmware/opal", "petitboot", _BY_HAND),
)
# These count only while nothing shows that a supported loader ran.
_OTHER_LOADERS = (
    ("/boot/extlinux/extlinux.conf", "extlinux"),
    ("/boot/extlinux.conf", "extlinux"),
    ("/boot/syslinux/syslinux.cfg", "syslinux"),
    ("/boot/firmware/cmdline.txt", "Raspberry Pi firmware"),
    ("/boot/cmdline.txt", "Raspberry Pi firmware"),
    ("/boot/boot.scr", "U-Boot"),
    ("/boot/refind_linux.conf", "rEFInd"),
    ("/etc/zfsbootmenu", "ZFSBootMenu"),
)
_CHOOSE = "If you know which one boots this host, set the bootloader option to grub or systemd-boot."


class Unsupported(Refusal):
    """A boot stack that we recognise and leave alone."""

    def __init__(self, stack: str, message: str) -> None:
        super().__init__(message)
        self.stack = stack


def detect(host: Host, bootloader: str = "auto") -> BootStack:
    choice = normalise(bootloader)
    _refuse_managed(host)
    if choice == "auto":
        choice = _loader_that_booted(host)
    if host.exists(_PROXMOX_BOOT_TOOL) or choice.startswith("proxmox"):
        # Few hosts need these, and every host compiles what is imported.
        from .proxmox import ProxmoxGrub, ProxmoxSystemdBoot

        return ProxmoxSystemdBoot(host) if choice.endswith("systemd-boot") else ProxmoxGrub(host)
    if choice == "systemd-boot":
        return SystemdBoot(host)
    config = find_config(host, distributions(host))
    return GRUB_STACKS[_grub_stack(host, config) if choice == "grub" else choice](host, config)


def normalise(bootloader: str) -> str:
    choice = str(bootloader or "auto").strip().lower().replace("_", "-")
    choice = _ALIASES.get(choice, choice)
    if choice not in BOOTLOADERS:
        raise MitigationError(
            f"Unknown bootloader '{bootloader}'.{did_you_mean(choice, BOOTLOADERS)} "
            f"Use one of: {', '.join(BOOTLOADERS)}."
        )
    return choice


def _refuse_managed(host: Host) -> None:
    if _is_container(host):
        raise Unsupported(
            "container", "This is a container or WSL, whose kernel belongs to its host. Target that host."
        )
    for path, manager, way_out in _MANAGERS:
        if host.exists(path):
            raise Unsupported(manager, f"{manager} manages this host's boot and is not supported. {way_out}")
    if re.search(r"(?m)^LOADER_TYPE=[\"']?(systemd-boot|grub2-bls)", host.read("/etc/sysconfig/bootloader") or ""):
        raise Unsupported(
            "sdbootutil",
            "sdbootutil manages this host's boot and is not supported. "
            "Edit /etc/kernel/cmdline, then run 'sdbootutil update-all-entries'.",
        )


def _is_container(host: Host) -> bool:
    return (
        host.has_container_marks()
        or "\0container=" in "\0" + (host.read("/proc/1/environ") or "")
        or "microsoft" in (host.read("/proc/sys/kernel/osrelease") or "").lower()
    )


def _loader_that_booted(host: Host) -> str:
    info = efi.variable(host, "LoaderInfo")
    names = [cmdline.name_of(token) for token in cmdline.split(running_line(host) or "")]
    has_grub = any(map(host.exists, ("/etc/default/grub", "/etc/default/grub.d", "/boot/grub2/grubenv")))
    has_grub = has_grub or has_config(host)
    if info.startswith("systemd-boot"):
        if "BOOT_IMAGE" in names and has_grub and not _systemd_boot_started_linux(host):
            raise Refusal(f"systemd-boot ran, but /proc/cmdline has GRUB's BOOT_IMAGE=. {_CHOOSE}")
        return "systemd-boot"
    if efi.variable(host, "StubInfo"):
        raise Unsupported(
            "uki",
            "This host boots a unified kernel image (UKI), whose command line is built in. "
            "Rebuild and sign it with your own tools.",
        )
    if info and not info.startswith("GRUB"):
        raise Unsupported(info, f"The boot loader {info} is not supported. {_BY_HAND}")
    # syslinux adds BOOT_IMAGE= too, but with initrd=.
    if info or ("BOOT_IMAGE" in names and "initrd" not in names and has_grub):
        return "grub"
    if "initrd=\\EFI\\proxmox\\" in (running_line(host) or ""):
        return "systemd-boot"
    for path, loader in _OTHER_LOADERS:
        if host.exists(path):
            raise Unsupported(loader, f"This host seems to boot with {loader}, which is not supported. {_BY_HAND}")
    if host.is_live:
        raise Refusal(
            "Nothing shows that GRUB or systemd-boot on this host started the running kernel: it may come from the "
            f"network, a hypervisor or kexec. {_CHOOSE}"
        )
    return _loader_in_tree(host, has_grub)


def _systemd_boot_started_linux(host: Host) -> bool:
    """Then BOOT_IMAGE= was only copied into an entry; otherwise systemd-boot may have started GRUB."""
    selected = efi.variable(host, "LoaderEntrySelected").lower()
    files = [file for partition in PARTITIONS for file in bls.entry_files(host, partition)]
    return any(file.get("linux") and (file.name.lower() == selected or "BOOT_IMAGE=" in file.text) for file in files)


def _loader_in_tree(host: Host, has_grub: bool) -> str:
    """A tree that never booted is judged by its files, if they are those of one loader only."""
    signs = [f"{partition}/{name}" for partition in PARTITIONS for name in ("loader/loader.conf", "EFI/systemd")]
    signs += ["/efi/loader/entries", "/boot/efi/loader/entries"]
    if not has_grub or host.exists(_PROXMOX_BOOT_TOOL):
        signs += ["/boot/loader/entries", "/etc/kernel/cmdline"]
    has_systemd_boot = any(map(host.exists, signs))
    if has_grub and has_systemd_boot:
        raise Refusal(
            f"The files of both GRUB and systemd-boot are here, and nothing shows which one booted. {_CHOOSE}"
        )
    if not has_grub and not has_systemd_boot:
        raise Refusal(f"The files of neither GRUB nor systemd-boot are in {host.root}. Name the top of the tree.")
    return "grub" if has_grub else "systemd-boot"


def _grub_stack(host: Host, config: Optional[str]) -> str:
    text = (config and host.read(config)) or ""
    if re.search(r"(?m)^\s*(blscfg|bls_import)\b", text):
        return "grub-bls"
    family = set(distributions(host))
    if family & {"debian", "ubuntu"}:
        return "grub-debian"
    if family & {"suse", "opensuse", "sles"} or host.exists("/etc/sysconfig/bootloader"):
        return "grub-suse"
    if "menuentry" not in text and (
        host.list_dir("/boot/loader/entries", "*.conf")
        or re.search(r"(?m)^GRUB_ENABLE_BLSCFG=[\"']?true", host.read("/etc/default/grub") or "")
    ):
        return "grub-bls"
    if family & {"rhel", "fedora", "centos", "amzn"} or host.exists("/boot/grub2"):
        return "grub-redhat"
    return "grub-debian" if _reads_drop_ins(host, family) else "grub-generic"


def _reads_drop_ins(host: Host, family: Set[str]) -> bool:
    """GRUB's own grub-mkconfig does not. Debian's patch for that is in some other distributions too."""
    scripts = [host.read(f"{folder}/grub-mkconfig") for folder in ("/usr/sbin", "/usr/bin", "/sbin")]
    if any(scripts):
        return any("default/grub.d" in script for script in scripts if script)
    return (not family or "arch" in family) and host.exists("/etc/default/grub.d")
