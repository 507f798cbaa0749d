# SPDX-License-Identifier: GPL-3.0-or-later
"""The options of the modules that read or change the boot loader's files."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  bootloader:
    description:
      - V(auto) goes by the evidence of what booted, and refuses if that conflicts or is missing.
      - V(grub) or V(systemd-boot) names the loader.
      - V(grub-debian), V(grub-bls), V(grub-suse), V(grub-redhat) or V(grub-generic) also names the way that GRUB is
        set up.
      - V(proxmox-grub) or V(proxmox-systemd-boot) is that loader under proxmox-boot-tool.
    type: str
    default: auto
  waive:
    description:
      - Refusals to lift, for a host whose console someone can reach.
      - V(sealed_disk) allows a disk key that the TPM binds to the command line.
      - V(passphrase_disk) allows a disk that needs a passphrase at boot.
    type: list
    elements: str
    default: []
"""
