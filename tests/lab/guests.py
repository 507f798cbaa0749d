# SPDX-License-Identifier: GPL-3.0-or-later
"""`with lab(Spec(...), ...) as guests:` starts guests side by side and writes their Ansible inventory."""

import shlex
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from . import qemu, ssh
from .guest import Guest
from .image import Image, ensure_image
from .shim import ensure_bls_image, ensure_secure_boot_image
from .spec import Spec
from .storage import ensure_storage_image
from .support import LabError, progress

__all__ = ["Guest", "Guests", "LabError", "Spec", "lab"]


class Guests(dict[str, Guest]):
    """The guests by name."""

    def __init__(self, inventory: Path) -> None:
        super().__init__()
        self.inventory = inventory


@contextmanager
def lab(*specs: Spec, network: bool = False, pipelining: bool = True) -> Iterator[Guests]:
    if not specs or len({spec.name for spec in specs}) < len(specs):
        raise LabError("A lab needs at least one guest, and a different name for each.")
    images = [_image_for(spec) for spec in specs]
    ssh_ports = _free_ports(len(specs), socket.SOCK_STREAM)
    udp_ports = _free_ports(2 * (len(specs) - 1), socket.SOCK_DGRAM)
    cables = list(zip(udp_ports[::2], udp_ports[1::2], strict=True))

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="specfleet-lab-")))
        guests = Guests(folder / "inventory.yml")
        for position, (spec, image, port) in enumerate(zip(specs, images, ssh_ports, strict=True)):
            progress(f"{spec.name}: starting ({spec.flavour}, {spec.loader}, {spec.cpu})")
            address = f"192.168.77.{10 + position}" if network else None
            link = qemu.private_link(position, cables) if network else []
            guests[spec.name] = Guest(spec, image, folder / spec.name, port, address, link)
            cleanup.callback(guests[spec.name].stop)
        _write_inventory(guests, pipelining)
        for guest in guests.values():
            guest.wait_for_ssh()
            progress(f"{guest.name}: up, SSH on {ssh.ADDRESS}:{guest.port}")
        try:
            yield guests
        except Exception:
            # The consoles go with the folder, and only they tell why a guest has reset itself.
            for guest in guests.values():
                progress(f"{guest.name}: its console was\n{guest.console()}")
            raise


def _image_for(spec: Spec) -> Image:
    if spec.storage != "plain":
        return ensure_storage_image(spec)
    if spec.secure_boot:
        return ensure_secure_boot_image(spec.tools)
    if spec.flavour == "bls":
        return ensure_bls_image(spec.tools)
    return ensure_image(spec.flavour, spec.tools)


def _free_ports(count: int, kind: socket.SocketKind) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.socket(type=kind)) for _ in range(count)]
        for each in sockets:
            each.bind((ssh.ADDRESS, 0))
        return [each.getsockname()[1] for each in sockets]


def _write_inventory(guests: Guests, pipelining: bool) -> None:
    known_hosts = guests.inventory.with_name("known_hosts")
    known_hosts.write_text(
        "".join(f"[{ssh.ADDRESS}]:{guest.port} {guest.image.host_public_key}\n" for guest in guests.values())
    )
    hosts = {
        guest.name: {
            "ansible_port": guest.port,
            "ansible_ssh_private_key_file": str(guest.image.user_key),
            **({"mitigation_waive": "no_systemd"} if guest.spec.flavour == "slim" else {}),
            **({"lab_address": guest.address} if guest.address else {}),
        }
        for guest in guests.values()
    }
    shared = {
        "ansible_host": ssh.ADDRESS,
        "ansible_user": ssh.USER,
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_ssh_common_args": shlex.join(
            ["-F", "/dev/null", "-o", "IdentitiesOnly=yes", "-o", f'UserKnownHostsFile="{known_hosts}"']
        ),
        **({"ansible_pipelining": True} if pipelining else {}),
    }
    # In a group of their own: on `all`, the connection settings would also reach the implicit localhost.
    guests.inventory.write_text(yaml.safe_dump({"lab": {"hosts": hosts, "vars": shared}}, sort_keys=False))
