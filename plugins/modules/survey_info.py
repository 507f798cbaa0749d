#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: survey_info
short_description: Read a host's mitigations, boot configuration and runs in one call
version_added: 1.0.0
description:
  - What the collection's playbooks read before they plan, in one round trip. It changes nothing.
  - It is internal to them and its results may change in any release. In your own playbooks use
    M(specfleet.mitigations.mitigation_facts) and M(specfleet.mitigations.bootloader_facts).
author: specfleet.mitigations maintainers (@specfleet)
extends_documentation_fragment:
  - specfleet.mitigations._catalogue
  - specfleet.mitigations._boot_stack
  - specfleet.mitigations._read_only
  - specfleet.mitigations._sysroot
options:
  run:
    description:
      - Also report locks, trials and tenants, with the journal of the run that has this id; V(*) is every run.
    type: str
  method:
    description: Without O(run), the way of starting trials that the host's readiness is judged for.
    type: str
  needs_root:
    description: Whether O(run) fails without root. If not, it reports what this user can see.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: See which run holds the host
  specfleet.mitigations.survey_info:
    run: "*"
  become: true
  register: survey
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import _quick_start  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._boot.facts import describe_boot
from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._kernel.facts import gather_facts
from ..module_utils._kernel.lookup import Lookup
from ..module_utils._module import BOOT_STACK, CATALOGUE, SYSROOT
from ..module_utils._secrets import mask, mask_all
from ..module_utils._trial.readiness import read_hold, readiness
from ..module_utils._trial.running import in_trial


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "run": {"type": "str"},
            "method": {"type": "str"},
            "needs_root": {"type": "bool", "default": True},
            **BOOT_STACK,
            **CATALOGUE,
            **SYSROOT,
        },
        supports_check_mode=True,
    )
    options = module.params
    try:
        host = Host(options["sysroot"])
        facts, notes = gather_facts(host, Lookup(options["catalogue"]))
        guest = facts["virtual"]["guest"]
        runs = None
        if options["run"]:
            # A module is compiled anew for every call, so an audit is spared this part.
            from ..module_utils._trial.survey import survey_runs

            runs = survey_runs(
                host, options["run"], options["bootloader"], options["waive"], guest, options["needs_root"]
            )
    except MitigationError as error:
        module.fail_json(msg=mask(str(error)))
    boot = describe_boot(host, options["bootloader"], options["waive"])
    ready = None if runs else readiness(host, boot, options["bootloader"], options["waive"], options["method"])
    hold = None if runs else read_hold(host, notes)
    found = {"facts": facts, "notes": notes, "boot": boot, "readiness": ready, "hold": hold}
    module.exit_json(changed=False, runs=runs, in_trial=in_trial(host), **mask_all(found))


if __name__ == "__main__":
    main()
