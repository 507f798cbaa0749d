# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB with its entries written into grub.cfg."""

from typing import TYPE_CHECKING, Optional

from .files import Edits
from .grub import Grub

if TYPE_CHECKING:
    from .change import Change


class DebianGrub(Grub):
    name = "grub-debian"
    booted_in_lab = True

    def template_line(self) -> Optional[str]:
        return None

    def edits(self, change: "Change") -> Edits:
        raise NotImplementedError


class SuseGrub(DebianGrub):
    name = "grub-suse"
    booted_in_lab = False


class RedHatGrub(SuseGrub):
    name = "grub-redhat"
