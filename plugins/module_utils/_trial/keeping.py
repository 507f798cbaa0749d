# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeping a verified trial running as if it were the new default entry, which saves the reboot into that."""

from typing import Dict

from .._boot import leaks
from .._boot.files import load_state, written
from .._boot.stack import BootStack
from .._errors import MitigationError
from .._host import Host
from . import return_timer, watchdog
from .default_line import require_planned_line
from .running import KEPT, in_trial, running_line, trial_nonce
from .self_reset import restore_panic_settings
from .switch import KEXEC


def keep_trial(host: Host, stack: BootStack, line: str, panic_settings: Dict[str, str]) -> None:
    """Once the default entry has the trial's `line`. If this raises, the host has to reboot after all."""
    running, release = running_line(host), host.value("/proc/sys/kernel/osrelease")
    if KEXEC in load_state(host, leaks.STATE):
        raise MitigationError("A trial by kexec does not show that the boot loader can start its line.")
    require_planned_line(stack, line)
    if stack.default_kernel() != release:
        raise MitigationError(f"The default entry does not start Linux {release}, which was tried.")
    # Should this boot's line still leak into an entry, it is now the new line that belongs there.
    with written(host, leaks.guard(host, stack.default_line(), leaks.inheritable(running))):
        restore_panic_settings(host, panic_settings)
        watchdog.give_back(host)
        return_timer.cancel(host)
        # Last, so that a host which is cut short before it is still brought home.
        host.write(KEPT, f"{trial_nonce(running)}\n")
    if in_trial(host):
        raise MitigationError(f"{KEPT} did not read back as it was written.")
