# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether this host can run a workload, and at which size."""

import os
from typing import Dict

from .._errors import MitigationError
from .._host import Host
from .bench import acting_as, find_account
from .options import cpu_list
from .scratch import choose_parent
from .workload import Workload


def fix_sizes(workload: Workload) -> Dict[str, int]:
    """Fill in the options that depend on the host and were not given, and return them."""
    cpus = len(workload.options["cpus"] or os.sched_getaffinity(0))
    sizes = {name: size for name, size in workload.sizes(cpus).items() if workload.options[name] is None}
    workload.options.update(sizes)
    return sizes


def require_ready(workload: Workload) -> str:
    """Raise what stands in the workload's way, or return the folder to make its scratch space in."""
    programs = [program.path() for program in workload.programs()]
    account = find_account(workload.account())
    for option in ("cpus", "server_cpus"):
        if workload.options.get(option):
            online = (Host().read("/sys/devices/system/cpu/online") or "0").strip()
            absent = sorted(set(workload.options[option]) - set(cpu_list(online)))
            if absent:
                raise MitigationError(
                    f"The option {option} names CPU {absent[0]}, and only {online} are online. "
                    "Choose CPUs that every profile has: nosmt takes sibling threads offline."
                )
    workload.check_host()
    parent = choose_parent(workload.options["scratch_dir"], workload.scratch_megabytes(), workload.runs_from_scratch)
    with acting_as(account):
        closed = [path for path in (*programs, parent) if not os.access(path, os.X_OK, effective_ids=True)]
    if closed:
        raise MitigationError(
            f"The workload runs as {workload.account()}, who cannot reach {closed[0]}. "
            "Use a place that every user can enter."
        )
    return parent
