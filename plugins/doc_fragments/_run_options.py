# SPDX-License-Identifier: GPL-3.0-or-later


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  bootloader:
    description: The boot stack, as for M(specfleet.mitigations.kernel_cmdline).
    type: str
    default: auto
  waive:
    description: The refusals that the operator has waived.
    type: list
    elements: str
    default: []
"""
