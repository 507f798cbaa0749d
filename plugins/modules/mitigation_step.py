#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: mitigation_step
short_description: Take one step of an audit, experiment, enforcement, rollback or restore
version_added: 1.0.0
description:
  - The controller's side of the role C(specfleet.mitigations.mitigation). Each step reads the run's records, calls
    the modules that it needs, and saves what it learned as a record before it returns.
  - It is internal to that role, which takes the steps in the only order that is safe.
    Its options may change in any release.
author: specfleet.mitigations maintainers (@specfleet)
options:
  step:
    description: The step's name.
    type: str
    required: true
  details:
    description: What only the task file knows, such as the result of the task before.
    type: dict
    default: {}
attributes:
  action:
    description: Runs on the controller, as an action plugin.
    support: full
  check_mode:
    description: Can predict its changes without making them.
    support: full
    details: Hosts are read and the plan is shown. The run's folder is still written on the controller.
  diff_mode:
    description: Can show what it changes.
    support: partial
    details: Enforcement and rollback show each host's default line.
"""

EXAMPLES = r"""
- name: Write the report of the run that the role has started
  specfleet.mitigations.mitigation_step:
    step: report
  run_once: true
"""

RETURN = r"""
mitigation_run:
  description: The run's C(id), C(folder) and C(playbook), for the callback.
  type: dict
  returned: when the run starts
mitigation_summary:
  description: The result as text, which the callback prints.
  type: str
  returned: when the report is written
"""
