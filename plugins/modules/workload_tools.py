#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: workload_tools
short_description: Check that a host can run workloads, and install their tools
version_added: 1.0.0
description:
  - Finds what stands in each workload's way, such as a missing tool or too little room for scratch files.
  - Fixes the thread counts that depend on the host, so that a profile such as C(nosmt) does not change the workload.
  - With O(install), installs missing tools with apt, dnf or zypper. Services that come with new packages are left
    stopped and disabled, and the host's own are not touched.
author: specfleet.mitigations maintainers (@specfleet)
attributes:
  check_mode:
    description: Can run in check mode and predict changes without making them.
    support: full
  diff_mode:
    description: Returns details of what has changed when in diff mode.
    support: none
options:
  workloads:
    description: The workloads to check.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The workload's name, as for M(specfleet.mitigations.benchmark).
        type: str
        required: true
      label:
        description: Its key in the result. The default is its name.
        type: str
      options:
        description: Its options.
        type: dict
        default: {}
  install:
    description: Install missing packages. This needs root.
    type: bool
    default: false
seealso:
  - module: specfleet.mitigations.benchmark
"""

EXAMPLES = r"""
- name: Install what Redis and fio need
  become: true
  specfleet.mitigations.workload_tools:
    workloads:
      - name: redis
      - name: fio
        options:
          scratch_dir: /srv
    install: true
  register: tools

- name: Measure fio at the size fixed for this host
  specfleet.mitigations.benchmark:
    workload: fio
    options: "{{ tools.workloads.fio.options }}"
"""

RETURN = r"""
workloads:
  description:
    - For each label, C(options) to pass to every later measurement, C(problem) (a sentence, or null if the
      workload can run), and the missing C(packages) that would cure it.
    - C(doubt) is there if your own command would fail on the host as it is now, and says why. Nothing is run for that.
    - C(options) holds the given ones in clear, so set C(no_log) on the task if they hold a secret.
  returned: success
  type: dict
  sample:
    sysbench:
      options:
        threads: 16
      problem: This host lacks sysbench. Install sysbench.
      packages:
        - sysbench
installed:
  description: The packages that this call added, with their dependencies.
  returned: success
  type: list
  elements: str
"""

from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._module import QuietModule
from ..module_utils._workloads.tools import check_workloads


def main() -> None:
    module = QuietModule(
        argument_spec={
            "workloads": {
                "type": "list",
                "elements": "dict",
                "required": True,
                "options": {
                    "name": {"type": "str", "required": True},
                    "label": {"type": "str"},
                    "options": {"type": "dict", "default": {}},
                },
            },
            "install": {"type": "bool", "default": False},
        },
        supports_check_mode=True,
    )
    try:
        result = check_workloads(Host(), module.params["workloads"], module.params["install"], module.check_mode)
    except (MitigationError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
