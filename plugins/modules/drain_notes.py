#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: drain_notes
short_description: Keep on a drained host what its undrain hook must know
version_added: 2.0.0
description:
  - For the hooks of the collection's playbooks. A drain hook notes how things were before it changes them, and the
    undrain hook reads that, also in another run on another controller.
  - The notes are part of the mark that says that the host is drained, and go with it.
author: specfleet.mitigations maintainers (@specfleet)
options:
  name:
    description: Whose notes these are.
    type: str
    required: true
  add:
    description: Notes to keep. A key that is there already keeps its value, since a drain hook may run again.
    type: dict
    default: {}
  forget:
    description: Delete the notes of this name.
    type: bool
    default: false
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: none
  diff_mode:
    description: Can show what it changes.
    support: none
"""

EXAMPLES = r"""
- name: Note the weight that the host had
  specfleet.mitigations.drain_notes:
    name: pool
    add: {weight: 50}

- name: Read it back
  specfleet.mitigations.drain_notes:
    name: pool
  register: pool
"""

RETURN = r"""
notes:
  description: All notes of this name.
  returned: success
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._trial.left import read_notes, write_notes


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "name": {"type": "str", "required": True},
            "add": {"type": "dict", "default": {}},
            "forget": {"type": "bool", "default": False},
        }
    )
    host, options = Host(), module.params
    try:
        before = read_notes(host, options["name"])
        notes = {} if options["forget"] else {**options["add"], **before}
        if notes != before:
            write_notes(host, options["name"], notes)
    except MitigationError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=notes != before, notes=notes)


if __name__ == "__main__":
    main()
