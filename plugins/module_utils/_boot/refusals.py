# SPDX-License-Identifier: GPL-3.0-or-later
"""Refusals that hold for every stack, and the names by which an operator can waive some."""

import re
from typing import List

from .._host import Host

SEALED = "sealed_disk"
PASSPHRASE = "passphrase_disk"
WAIVERS = (SEALED, PASSPHRASE)


def loader_bypasses(host: Host) -> List[str]:
    """Why a reboot would not go through the boot loader."""
    refusals = []
    if (host.read("/sys/kernel/kexec_loaded") or "").strip() == "1":
        refusals.append("A kexec image is loaded, so a reboot would skip the boot loader. Run 'kexec -u'.")
    if re.search(r"(?m)^\s*LOAD_KEXEC=[\"']?true", host.read("/etc/default/kexec") or ""):
        refusals.append(
            "kexec-tools loads an image at shutdown, so a reboot would skip the boot loader. "
            "Set LOAD_KEXEC=false in /etc/default/kexec."
        )
    if host.list_dir("/run/nextroot"):
        refusals.append("/run/nextroot is prepared, so a reboot would only restart user space. Remove it.")
    return refusals
