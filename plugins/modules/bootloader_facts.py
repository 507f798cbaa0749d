#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: bootloader_facts
short_description: Report the boot loader and its kernel command lines
version_added: 1.0.0
description:
  - Finds the loader that really booted, the four command lines that a host has, and why a trial boot or a permanent
    change would be refused.
  - Succeeds on any host. What cannot be read, as without root, is V(null), and the refusals say why.
author: specfleet.mitigations maintainers (@specfleet)
extends_documentation_fragment:
  - ansible.builtin.action_common_attributes.facts
  - specfleet.mitigations._boot_stack
  - specfleet.mitigations._read_only
  - specfleet.mitigations._sysroot
attributes:
  facts:
    support: full
seealso:
  - module: specfleet.mitigations.kernel_cmdline
"""

EXAMPLES = r"""
- name: Read the boot stack
  specfleet.mitigations.bootloader_facts:

- name: Require that the host can do trial boots
  ansible.builtin.assert:
    that: ansible_facts.bootloader.trial_refusals == []
    fail_msg: "{{ ansible_facts.bootloader.trial_refusals | join(' ') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: complex
  contains:
    bootloader:
      description: The host's boot stack.
      type: dict
      contains:
        loader:
          description: V(grub) or V(systemd-boot); V(null) on a stack that is not supported.
          type: str
        stack:
          description: A value of O(bootloader), or the name of a stack that is recognised but not supported.
          type: str
          sample: grub-debian
        booted_in_lab:
          description: Whether this stack has been tested by booting it, and not only on file trees.
          type: bool
        lines:
          description: The kernel command lines, with passwords masked. Any two can differ.
          type: dict
          contains:
            running:
              description: The running kernel's, with what the loader added.
              type: str
            next_boot:
              description: The next boot's, with any pending one-shot.
              type: str
            default:
              description: The default entry's.
              type: str
            template:
              description: What future kernels inherit; V(null) if they would copy the running line.
              type: str
        default_kernel:
          description: The release that the default entry starts.
          type: str
        has_new_files:
          description: V(false) if the default entry's kernel and initramfs are older than the running boot.
          type: bool
          version_added: 2.0.0
        kernels:
          description: The releases that have an entry.
          type: list
          elements: str
        trial_refusals:
          description: Why a trial boot would be refused, each with its way out.
          type: list
          elements: str
        change_refusals:
          description: Why a permanent change would be refused.
          type: list
          elements: str
        reboot_refusals:
          description: Why an unattended reboot might not end in the default entry.
          type: list
          elements: str
        notes:
          description: What else to know, such as a default line that a kernel update would change.
          type: list
          elements: str
"""

from ..module_utils._boot.detect import normalise
from ..module_utils._boot.facts import describe_boot
from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._module import BOOT_STACK, SYSROOT, MaskingModule


def main() -> None:
    module = MaskingModule(argument_spec={**BOOT_STACK, **SYSROOT}, supports_check_mode=True)
    params = module.params
    try:
        facts = describe_boot(Host(params["sysroot"]), normalise(params["bootloader"]), params["waive"])
    except MitigationError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, ansible_facts={"bootloader": facts})


if __name__ == "__main__":
    main()
