#!/usr/bin/python
# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: benchmark
short_description: Measure one workload on a host
version_added: 1.0.0
description:
  - Runs a workload once as a warm-up, then O(runs) times, and returns each repetition's figures.
  - Servers are private, unprivileged instances on the loopback address, unless an option names another server.
  - Processes and scratch files are removed afterwards, also after a timeout, a signal or a lost connection.
  - A tool that reports errors, hangs or prints no usable figure fails the task, and its output is returned.
  - The arguments are neither logged on the host nor returned.
author: specfleet.mitigations maintainers (@specfleet)
attributes:
  check_mode:
    description: Can run in check mode and predict changes without making them.
    support: none
  diff_mode:
    description: Returns details of what has changed when in diff mode.
    support: none
options:
  workload:
    description:
      - The workload's name.
      - V(syscall), V(context_switch), V(page_fault), V(process_creation), V(pipe), V(signal), V(interpreter) and
        V(compute) need only Python.
      - V(redis), V(nginx), V(postgres), V(sockperf), V(fio), V(postmark), V(bonnie), V(stress_ng), V(perf),
        V(sysbench), V(openssl), V(compile), V(java) and V(gather) need packages.
      - V(coremark), V(aim9) and V(phoronix) run a copy that you supply, and V(command) runs your own command.
    type: str
    required: true
  options:
    description:
      - The workload's options, as listed in C(docs/workloads.md).
      - To compare boots, pass what M(specfleet.mitigations.workload_tools) returned, which fixes thread counts.
    type: dict
    default: {}
  runs:
    description: How many repetitions are measured after the warm-up, from 1 to 1000.
    type: int
    default: 5
  seconds:
    description:
      - How long each timed phase of a repetition lasts. It may be a fraction, which some tools round up.
    type: float
    default: 5
  counters:
    description: Add one repetition, which is not scored, under C(perf stat) and C(turbostat).
    type: bool
    default: false
  dry_run:
    description: Run only the warm-up, to see that the workload works. It returns no figures.
    type: bool
    default: false
    version_added: 2.0.0
  protections:
    description:
      - Maps C(store_bypass) and C(indirect_branch) to V(on) or V(off), in quotes, for the workload's own processes and
        its private servers. This needs no root.
      - The task fails unless the status of each of their threads shows it.
    type: dict
    version_added: 2.0.0
  trial:
    description: Set by the experiment, to tie the measurement to a trial boot. Leave it out.
    type: dict
seealso:
  - module: specfleet.mitigations.workload_tools
"""

EXAMPLES = r"""
- name: Measure system calls
  specfleet.mitigations.benchmark:
    workload: syscall
    seconds: 1
  register: system_calls

- name: Measure a private Redis, with client and server on CPUs of their own
  specfleet.mitigations.benchmark:
    workload: redis
    options:
      cpus: 2
      server_cpus: 4

- name: Measure a figure that your own command prints
  specfleet.mitigations.benchmark:
    workload: command
    runs: 3
    options:
      command: /opt/shop/bin/replay --orders 50000
      user: shop
      metrics:
        - name: orders
          regex: '([0-9.]+) orders/s'
          better: higher
"""

RETURN = r"""
metrics:
  description: The workload's metrics. The first is the primary one.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The metric's name.
      type: str
      sample: get
    unit:
      description: The unit of its values.
      type: str
      sample: requests/s
    better:
      description: V(higher) or V(lower).
      type: str
    primary:
      description: Whether verdicts and overall figures use this metric. True for exactly one.
      type: bool
    values:
      description: One value above 0 for each repetition.
      type: list
      elements: float
tool:
  description: What did the measuring. Workloads of one tool share one vote in an overall figure. Empty for V(command).
  returned: success
  type: str
tool_version:
  description: The tool's version; empty for V(command).
  returned: success
  type: str
category:
  description: V(micro), V(application) or V(control).
  returned: success
  type: str
activity:
  description: What the whole host did during each repetition. Percentages are of all CPUs together.
  returned: success
  type: list
  elements: dict
  sample:
    - context_switches_per_second: 81200
      system_percent: 31.5
      steal_percent: 0.0
      other_load_percent: 0.2
      throttle_events: 0
counters:
  description: Host-wide counters from the extra repetition; empty without O(counters).
  returned: success
  type: dict
  sample:
    branch_misses_per_second: 5210000
    system_calls_per_second: 402000
notes:
  description: What to know when reading the figures, such as a counter that the host does not offer.
  returned: success
  type: list
  elements: str
error:
  description: Why there are no figures. The same as C(msg). It quotes neither your command nor what that printed.
  returned: failure
  type: str
output:
  description:
    - What the last tool and any server printed, shortened.
    - Your commands, the values of C(environment) and passwords in URLs are masked.
  returned: failure
  type: str
"""

import functools

from ..module_utils._errors import MitigationError
from ..module_utils._host import Host
from ..module_utils._module import QuietModule
from ..module_utils._trial.contact import measure_in_trial
from ..module_utils._workloads.runner import measure


def main() -> None:
    module = QuietModule(
        argument_spec={
            "workload": {"type": "str", "required": True},
            "options": {"type": "dict", "default": {}},
            "runs": {"type": "int", "default": 5},
            "seconds": {"type": "float", "default": 5},
            "counters": {"type": "bool", "default": False},
            "dry_run": {"type": "bool", "default": False},
            "protections": {"type": "dict"},
            "trial": {"type": "dict"},
        },
    )
    params = module.params
    arguments = ("workload", "options", "runs", "seconds", "counters", "dry_run", "protections")
    run = functools.partial(measure, *(params[name] for name in arguments))
    try:
        result = measure_in_trial(Host(), params["trial"], run) if params["trial"] else run()
    except MitigationError as error:
        result = {"error": str(error), "output": "", "error_kind": type(error).__name__}
    if "error" in result:
        module.fail_json(msg=result["error"], **result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
