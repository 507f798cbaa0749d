# SPDX-License-Identifier: GPL-3.0-or-later
"""The boot that is running now."""

import re
import time
from typing import List, Optional

from .._cmdline import TRIAL_MARKER, kernel_tokens, name_of, value_of
from .._errors import MitigationError
from .._host import Host

# What was found of the switches that a run has thrown for the whole host.
SWITCHED = "/run/specfleet-switched.json"
_BOOT_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")
# The nonce of a trial that was kept as the default entry's boot. No reboot leaves this file.
KEPT = "/run/specfleet.kept"
_STARTING = ("initializing", "starting", "")


def boot_id(host: Host) -> str:
    text = host.value("/proc/sys/kernel/random/boot_id")
    if not _BOOT_ID.match(text):
        raise MitigationError("The host has no readable boot id, so a reboot could not be confirmed. Mount /proc.")
    return text


def running_line(host: Host) -> str:
    return host.value("/proc/cmdline")


def trial_nonce(line: str) -> Optional[str]:
    """The nonce of the trial that a line belongs to; None for any other line."""
    return next((value_of(token) or "" for token in kernel_tokens(line) if name_of(token) == TRIAL_MARKER), None)


def in_trial(host: Host) -> bool:
    """Whether a run must still bring the host home. Everything asks here, never the running line."""
    return (trial_nonce(running_line(host)) is not None and not is_kept(host)) or is_switched(host)


def is_switched(host: Host) -> bool:
    return host.exists(SWITCHED)


def is_kept(host: Host) -> bool:
    """Whether this boot began as a trial, and now stands for the default entry."""
    return host.read(KEPT) == f"{trial_nonce(running_line(host))}\n"


def has_systemd(host: Host) -> bool:
    return host.exists("/run/systemd/system")


def wait_for_start_up(host: Host, seconds: float) -> List[str]:
    """Wait for every start-up job, cloud-init's among them. Returns what is wrong if they do not finish."""
    if not (has_systemd(host) and host.is_live):
        return []
    deadline = time.monotonic() + seconds
    while True:
        state = host.run(["systemctl", "is-system-running"], check=False).stdout.strip()
        if state in ("running", "degraded"):
            return []
        if state not in _STARTING or time.monotonic() > deadline:
            return [
                f"Start-up did not finish: systemd is '{state}'. See 'systemctl list-jobs' on the host, "
                "or raise mitigation_reboot_timeout."
            ]
        time.sleep(2)
