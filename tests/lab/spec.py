# SPDX-License-Identifier: GPL-3.0-or-later
"""What kind of guest to start."""

import re
from dataclasses import dataclass

from .support import LabError

LOADERS = ("grub", "grub-efi", "systemd-boot")
STORAGES = ("plain", "raid1", "lvm")
ESPS = ("plain", "raid1")
FLAVOURS = ("slim", "stock", "dracut")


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

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", self.name):
            raise LabError(f"{self.name!r} cannot be a guest's host name. Use up to 32 letters, digits, - and _.")
        choices = ((self.loader, LOADERS), (self.flavour, FLAVOURS), (self.storage, STORAGES), (self.esp, ESPS))
        for value, known in choices:
            if value not in known:
                raise LabError(f"{self.name}: {value!r} is not one of {', '.join(known)}.")
        if self.esp == "raid1" and self.storage != "raid1":
            raise LabError(f"{self.name}: an ESP on RAID1 needs storage='raid1'.")
        if self.loader == ("grub-efi" if self.storage == "plain" else "systemd-boot"):
            raise LabError(f"{self.name}: no image has {self.loader} with storage={self.storage!r}.")
        if self.storage != "plain":
            object.__setattr__(self, "flavour", "stock")
