# SPDX-License-Identifier: GPL-3.0-or-later
"""How a host enters a profile for a trial, and leaves it again."""

import abc
from typing import List, Optional, Sequence

from .._boot.stack import BootStack

# The values of mitigation_boot_method.
LOADER, KEXEC = "loader", "kexec"


class Switch(abc.ABC):
    # What starts the trial once it is armed. None is an ordinary reboot.
    reboot_command: Optional[str] = None

    def __init__(self, stack: BootStack, waivers: Sequence[str]) -> None:
        self.stack = stack
        self.waivers = waivers

    @abc.abstractmethod
    def refusals(self) -> List[str]:
        """Why a trial could not start here, or not be sure to end."""

    @abc.abstractmethod
    def arm(self, line: str, kernel: Optional[str]) -> None:
        """Make the next boot, and only that one, a trial."""

    @abc.abstractmethod
    def is_armed(self) -> bool: ...

    @abc.abstractmethod
    def disarm(self) -> None: ...

    @abc.abstractmethod
    def disarm_command(self) -> List[str]:
        """What the return timer runs before it reboots."""

    def clean_up(self) -> List[str]:
        """Remove every trace of trials, once none is running. Returns what had to be repaired."""
        return self.stack.clean_up()


class OneShotEntry(Switch):
    """An entry of the boot loader's, which it forgets as it boots it."""

    def refusals(self) -> List[str]:
        return self.stack.trial_refusals(self.waivers)

    def arm(self, line: str, kernel: Optional[str]) -> None:
        self.stack.arm(line, kernel=kernel, waivers=self.waivers)

    def is_armed(self) -> bool:
        return self.stack.one_shot_pending()

    def disarm(self) -> None:
        self.stack.disarm()

    def disarm_command(self) -> List[str]:
        return self.stack.disarm_command()
