#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: trial_boot
short_description: Take one step of a run that reboots a host
version_added: 1.0.0
description:
  - The host's side of the experiment, enforcement, rollback and restore playbooks. It never reboots by itself.
  - It is internal to those playbooks, which order the steps so that a host always finds its way back.
    Its options may change in any release.
author: specfleet.mitigations maintainers (@specfleet)
extends_documentation_fragment:
  - specfleet.mitigations._catalogue
  - specfleet.mitigations._boot_stack
options:
  step:
    description: A function of C(module_utils/_trial/steps.py).
    type: str
    required: true
    choices: [look, claim, check_in, mark_service, arm, head_home, confirm, enter_period, run_before, release, forget,
      keep_approval]
  arguments:
    description: That function's arguments.
    type: dict
    default: {}
  lease:
    description: The run, its owner, how long to extend the lock and the return timer by, and records to keep.
    type: dict
    required: true
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: none
  diff_mode:
    description: Can show what it changes.
    support: none
"""

EXAMPLES = r"""
- name: Delete the journal that a finished run left on the host
  specfleet.mitigations.trial_boot:
    step: forget
    lease: {}
    arguments:
      runs: [20270110-021500-5f3a9c]
"""

from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._module import BOOT_STACK, CATALOGUE, MaskingModule
from ..module_utils._trial.steps import STEPS, Call


def main() -> None:
    module = MaskingModule(
        argument_spec={
            "step": {"type": "str", "required": True, "choices": list(STEPS)},
            "lease": {"type": "dict", "required": True},
            "arguments": {"type": "dict", "default": {}},
            **BOOT_STACK,
            **CATALOGUE,
        },
        # The records that a call carries would flood the host's journal, and a command may hold a secret.
        no_log=True,
    )
    options = module.params
    try:
        call = Call(Host(), options["lease"], options["bootloader"], options["waive"], options["catalogue"])
        answer = STEPS[options["step"]](call, **options["arguments"])
    except MitigationError as error:
        module.fail_json(msg=str(error), error_kind=type(error).__name__, invocation={})
    module.exit_json(answer=answer, invocation={})


if __name__ == "__main__":
    main()
