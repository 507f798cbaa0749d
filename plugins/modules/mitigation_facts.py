#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: mitigation_facts
short_description: Gather what protects a host against CPU vulnerabilities
version_added: 1.0.0
description:
  - Reads the kernel's status for every CPU vulnerability, including those that this collection has never heard of,
    and the CPU, microcode, SMT and virtualisation facts that explain it.
  - Needs no root and no arguments. With root, the kernel's log lines are available on more hosts.
  - A file that is empty, damaged or unreadable gives the state V(unknown) and a warning.
  - To make it part of ordinary fact gathering, add it to the variable C(ansible_facts_modules).
author: specfleet.mitigations maintainers (@specfleet)
extends_documentation_fragment:
  - ansible.builtin.action_common_attributes.facts
  - specfleet.mitigations._read_only
  - specfleet.mitigations._sysroot
  - specfleet.mitigations._catalogue
attributes:
  facts:
    support: full
seealso:
  - module: specfleet.mitigations.mitigation_verify
"""

EXAMPLES = r"""
- name: Gather the facts
  specfleet.mitigations.mitigation_facts:

- name: Say what to do about Retbleed
  ansible.builtin.debug:
    msg: "{{ ansible_facts.mitigations.vulnerabilities.retbleed.remedy.text }}"
  when: ansible_facts.mitigations.vulnerabilities.retbleed.remedy | default(none) is not none

- name: Read an unpacked sosreport
  specfleet.mitigations.mitigation_facts:
    sysroot: /srv/cases/sosreport-web1
"""

RETURN = r"""
ansible_facts:
  description: The facts to add to the host's.
  returned: success
  type: dict
  contains:
    mitigations:
      description: Everything gathered. A value that cannot be known is V(null). C(docs/states.md) has every field.
      type: dict
      contains:
        vulnerabilities:
          description:
            - An entry for each status file, and for each known flaw of this CPU's vendor that has none.
            - Each has C(state), the kernel's C(text), C(title), C(cves) and C(remedy); also C(hole) when it is
              partial, and C(fields) for C(spectre_v2).
            - The state is V(not_affected), V(mitigated), V(partial), V(vulnerable), V(unknown) or V(unreported).
          type: dict
          sample:
            meltdown: {state: mitigated, text: "Mitigation: PTI", title: Meltdown, cves: [CVE-2017-5754], remedy: null}
        architecture:
          description: The kernel's name for the architecture, such as V(x86), V(arm64), V(powerpc) or V(s390).
          type: str
          sample: x86
        cpu:
          description:
            - C(vendor), C(model_name), C(family), C(model), C(stepping), C(logical_cpus), C(cores), C(flags), C(bugs).
          type: dict
        kernel:
          description: C(release), C(cmdline), the C(log) lines on mitigations, and whether C(pti) is on.
          type: dict
        smt:
          description: The kernel's C(control), and whether sibling threads are C(active).
          type: dict
          sample: {control: "on", active: true}
        virtual:
          description: Whether the host is a C(guest), a C(container) or C(emulated), and its C(hypervisor).
          type: dict
          sample: {guest: true, container: false, emulated: false, hypervisor: kvm}
        microcode:
          description:
            - The lowest C(running) revision, the count of CPUs for each of the C(revisions), the C(firmware) revision,
              whether one was C(loaded_early), and the newest applicable one C(on_disk).
            - C(status) is V(current), V(outdated), V(mixed) or V(unknown), and C(reason) explains it.
            - C(missing_fixes) names the known flaws without a status file whose fix the running revision lacks.
          type: dict
"""

from ..module_utils import _quick_start  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._kernel.facts import gather_facts
from ..module_utils._kernel.lookup import Lookup
from ..module_utils._module import CATALOGUE, SYSROOT, MaskingModule


def main() -> None:
    module = MaskingModule(argument_spec={**SYSROOT, **CATALOGUE}, supports_check_mode=True)
    try:
        facts, warnings = gather_facts(Host(module.params["sysroot"]), Lookup(module.params["catalogue"]))
    except MitigationError as error:
        module.fail_json(msg=str(error))
    for warning in warnings:
        module.warn(warning)
    module.exit_json(changed=False, ansible_facts={"mitigations": facts})


if __name__ == "__main__":
    main()
