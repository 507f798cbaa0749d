# SPDX-License-Identifier: GPL-3.0-or-later
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: parse_workloads
short_description: Check the workloads of the benchmark role
version_added: 2.0.0
description: It is internal to the role, and may change in any release.
author: specfleet.mitigations maintainers (@specfleet)
positional: inventory
options:
  _input: {description: The workloads as the user wrote them., type: raw, required: true}
  inventory: {description: The hosts that C(run_on) may name., type: list, elements: str, required: true}
"""

EXAMPLES = r"""
labels: "{{ ['syscall', 'redis'] | specfleet.mitigations.parse_workloads(groups.all) | list }}"
"""

RETURN = r"""
_value: {description: The checked workloads by label., type: dict}
"""

from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._convert import place
from ..module_utils._errors import MitigationError
from ..plugin_utils._inputs import experiment, values
from ..plugin_utils._model.settings import Workload


def parse_workloads(given: object, inventory: list[str]) -> dict[str, Workload]:
    try:
        with place("benchmark_workloads"):
            written = values.items(values.plain(given))
        workloads = experiment.parse_workloads(written, inventory, "benchmark_workloads")
        experiment.refuse_live(workloads)
    except MitigationError as error:
        raise AnsibleFilterError(str(error)) from None
    return {workload["label"]: workload for workload in workloads}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"parse_workloads": parse_workloads}
