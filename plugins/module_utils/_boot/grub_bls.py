# SPDX-License-Identifier: GPL-3.0-or-later
from .grub_classic import SuseGrub


class BlsGrub(SuseGrub):
    name = "grub-bls"
