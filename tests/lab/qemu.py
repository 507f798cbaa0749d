# SPDX-License-Identifier: GPL-3.0-or-later
"""QEMU's command line."""

from pathlib import Path

from .support import INSTALL_ADVICE, LabError, find_program, run_program

OVMF_CODE = Path("/usr/share/OVMF/OVMF_CODE_4M.fd")
OVMF_VARIABLES = Path("/usr/share/OVMF/OVMF_VARS_4M.fd")
# Firmware with Secure Boot keeps its variables where only System Management Mode can write.
_PROTECTED_FLASH = ["-machine", "smm=on", "-global", "driver=cfi.pflash01,property=secure,value=on"]


def option_value(value: str | Path) -> str:
    return str(value).replace(",", ",,")


def machine(disk: Path, console: Path, cpu: str) -> list[str]:
    """A machine with one disk, whose format is its suffix. Always emulated, so `cpu` means the same everywhere."""
    return [
        find_program("qemu-system-x86_64"),
        *("-nodefaults", "-no-user-config", "-display", "none"),
        *("-machine", "q35,smm=off,sata=off,smbus=off,usb=off", "-accel", "tcg,tb-size=512"),
        # With ERMS the kernel clears and copies pages with byte instructions, which are emulated one byte at a time.
        *("-cpu", f"{cpu},-erms", "-m", "1024"),
        *("-chardev", f"file,id=console,append=on,path={option_value(console)}", "-serial", "chardev:console"),
        *nvme_disk(disk, 1),
    ]


def nvme_disk(disk: Path, place: int) -> list[str]:
    """The firmware tries the disks in the order of their places."""
    return [
        # With cache=unsafe a guest's flush still reaches this machine's page cache, so it outlives QEMU.
        *("-drive", f"if=none,id=disk{place},cache=unsafe,format={disk.suffix[1:]},file={option_value(disk)}"),
        *("-device", f"nvme,drive=disk{place},serial=lab{place},bootindex={place}"),
    ]


def virtio_disk(disk: Path, writable: bool) -> list[str]:
    """A raw file that stays sparse. Unlike NVMe disks, these get their names in the order of the options."""
    access = "discard=unmap,detect-zeroes=unmap" if writable else "readonly=on"
    return ["-drive", f"if=virtio,cache=unsafe,format=raw,{access},file={option_value(disk)}"]


def overlay(disk: Path, path: Path) -> Path:
    """A new disk that starts as a copy of a raw one."""
    run_program("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", disk, path)
    return path


def uefi(variables: Path, secure_boot: bool = False) -> list[str]:
    """UEFI firmware that keeps its variables in a new file of that name."""
    # The files named "ms" have Secure Boot on, with Microsoft's keys.
    code, template = (path.with_suffix(".ms.fd") if secure_boot else path for path in (OVMF_CODE, OVMF_VARIABLES))
    if not code.exists():
        raise LabError(f"The lab needs {code}. {INSTALL_ADVICE}")
    variables.write_bytes(template.read_bytes())
    return [
        *(_PROTECTED_FLASH if secure_boot else []),
        *("-drive", f"if=pflash,format=raw,readonly=on,file={code}"),
        *("-drive", f"if=pflash,format=raw,cache=unsafe,file={option_value(variables)}"),
        *("-boot", "menu=on,splash-time=0"),
    ]


def monitor(socket: Path) -> list[str]:
    """A second QMP monitor, for what stands in for a BMC."""
    return ["-qmp", f"unix:{option_value(socket)},server=on,wait=off"]


WATCHDOG = ["-device", "i6300esb"]
# With a CPU that lacks the hypervisor flag, these leave nothing that says "guest".
METAL = ["-smbios", "type=0,vendor=Lab", "-smbios", "type=1,manufacturer=Lab,product=Server"]


def ssh_network(port: int) -> list[str]:
    return [
        *("-netdev", f"user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{port}-:22"),
        *("-device", "virtio-net-pci,netdev=ssh,romfile="),
    ]


def private_link(position: int, ports: list[tuple[int, int]]) -> list[str]:
    """The first guest's QEMU is a hub, with a pair of UDP ports for each other guest. UDP outlives a power cut."""

    def cable(name: str, here: int, there: int) -> list[str]:
        return ["-netdev", f"socket,id={name},localaddr=127.0.0.1:{here},udp=127.0.0.1:{there}"]

    card = ["-device", f"virtio-net-pci,netdev=link,romfile=,mac=52:54:00:00:01:{position + 1:02x}"]
    if position:
        hub_port, guest_port = ports[position - 1]
        return [*cable("link", guest_port, hub_port), *card]
    options = ["-netdev", "hubport,id=link,hubid=0", *card]
    for number, (hub_port, guest_port) in enumerate(ports):
        options += cable(f"cable{number}", hub_port, guest_port)
        options += ["-netdev", f"hubport,id=port{number},hubid=0,netdev=cable{number}"]
    return options
