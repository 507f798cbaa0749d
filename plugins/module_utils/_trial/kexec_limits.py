# SPDX-License-Identifier: GPL-3.0-or-later
"""What rules a trial by kexec out: on a host, for a kernel, and for a line."""

import os
import re
from typing import List

from .. import _cmdline as cmdline
from .._boot import pe
from .._boot.line_edit import differing_tokens
from .._host import Host
from . import kexec_image
from .running import has_systemd

# With this, dracut ends a shutdown in its initramfs, where only the kexec program can start the image.
DRACUT_SHUTDOWN = "/run/initramfs/.need_shutdown"
# Before it, systemd too needs that program.
_FIRST_SYSTEMD_WITH_OWN_KEXEC = 246


def host_refusals(host: Host) -> List[str]:
    if not kexec_image.is_supported(host):
        return ["The running kernel is built without kexec. Install one that has it."]
    if host.is_live and os.uname().machine != "x86_64":
        return [f"Trials by kexec are for x86-64 only, and this host is {os.uname().machine}."]
    refusals = []
    if host.value("/proc/sys/kernel/kexec_load_disabled") == "1":
        refusals.append(
            "kernel.kexec_load_disabled is 1, which forbids kexec until the next boot. "
            "If your hardening rules allow it, take that out of the host's sysctl files and reboot."
        )
    if host.value("/proc/sys/kernel/kexec_load_limit_reboot") not in ("", "-1"):
        refusals.append(
            "kernel.kexec_load_limit_reboot is set, so a trial's image might be impossible to load or to unload. "
            "Take that out of the host's sysctl files and reboot."
        )
    if host.value("/sys/hypervisor/guest_type").startswith("PV"):
        refusals.append("A paravirtual Xen domain cannot start another kernel by kexec.")
    if not has_systemd(host):
        refusals.append("There is no systemd, which a clean shutdown into kexec needs.")
    elif not host.which("kexec"):
        refusals += _needs_of_the_program(host)
    return refusals


def _needs_of_the_program(host: Host) -> List[str]:
    version = host.which("systemctl") and re.match(r"systemd (\d+)", host.run(["systemctl", "--version"]).stdout)
    if version and int(version.group(1)) < _FIRST_SYSTEMD_WITH_OWN_KEXEC:
        return [f"systemd {version.group(1)} cannot start a kernel by itself. Install kexec-tools."]
    formats = (host.value(f"/sys/block/{array}/md/metadata_version") for array in host.list_dir("/sys/block", "md*"))
    if host.exists(DRACUT_SHUTDOWN) and any(one.startswith("external:") for one in formats):
        return ["Firmware RAID is stopped in dracut's initramfs, which cannot start a kernel. Install kexec-tools."]
    return []


def signature_refusals(host: Host, kernel: pe.Piece) -> List[str]:
    lockdown = re.search(r"\[(integrity|confidentiality)\]", host.value("/sys/kernel/security/lockdown"))
    if not lockdown or pe.is_signed(host, kernel):
        return []
    return [
        f"The kernel is in lockdown ({lockdown.group(1)}), so kexec starts only signed kernels, and the one in "
        f"{kernel.path} is unsigned. Install a signed kernel."
    ]


def line_refusals(default_line: str, line: str) -> List[str]:
    names = {token: cmdline.name_of(token).partition(".")[0] for token in differing_tokens(default_line, line)}
    return [
        f"{token} decides which microcode is loaded, and kexec keeps what the CPU already has. "
        "Only a boot through the loader can try it."
        for token, name in names.items()
        if name in ("dis_ucode_ldr", "microcode")
    ]
