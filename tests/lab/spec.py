# SPDX-License-Identifier: GPL-3.0-or-later
"""What kind of guest to start."""

import re
from dataclasses import dataclass

from .support import LabError

LOADERS = ("grub", "grub-efi", "systemd-boot")
STORAGES = ("plain", "raid1", "lvm")
ESPS = ("plain", "raid1")
FLAVOURS = ("slim", "stock", "dracut", "bls")


@dataclass(frozen=True)
class Spec:
    name: str
    loader: str = "grub"
    flavour: str = "slim"
    cpu: str = "Skylake-Server"
    tools: bool = False
    watchdog: bool = False
    metal: bool = False
    # What holds /boot. Guests that are not plain always have systemd and an initramfs.
    storage: str = "plain"
    # With RAID1, "plain" is a separate ESP on each disk.
    esp: str = "plain"
    # Of its one core.
    threads: int = 1
    # A stock guest on UEFI, whose firmware starts only the signed shim, GRUB and kernel.
    secure_boot: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", self.name):
            raise LabError(f"{self.name!r} cannot be a guest's host name. Use up to 32 letters, digits, - and _.")
        choices = ((self.loader, LOADERS), (self.flavour, FLAVOURS), (self.storage, STORAGES), (self.esp, ESPS))
        for value, known in choices:
            if value not in known:
                raise LabError(f"{self.name}: {value!r} is not one of {', '.join(known)}.")
        if self.esp == "raid1" and self.storage != "raid1":
            raise LabError(f"{self.name}: an ESP on RAID1 needs storage='raid1'.")
        if self.secure_boot or self.flavour == "bls":
            self._start_through_shim()
        elif self.loader == ("grub-efi" if self.storage == "plain" else "systemd-boot"):
            raise LabError(f"{self.name}: no image has {self.loader} with storage={self.storage!r}.")
        if self.storage != "plain":
            object.__setattr__(self, "flavour", "stock")

    def _start_through_shim(self) -> None:
        if self.loader == "systemd-boot" or self.storage != "plain":
            raise LabError(f"{self.name}: Secure Boot and the flavour bls come only with GRUB and storage='plain'.")
        if self.secure_boot and self.flavour not in ("slim", "stock"):
            raise LabError(f"{self.name}: no image has Secure Boot with the flavour {self.flavour}.")
        object.__setattr__(self, "loader", "grub-efi")
        if self.secure_boot:
            object.__setattr__(self, "flavour", "stock")
