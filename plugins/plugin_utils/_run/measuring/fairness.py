# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuses a run whose figures would not be each host's own, or not be comparable."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse
from typing import TypeVar
from urllib.parse import urlsplit

from ....module_utils._errors import MitigationError
from ....module_utils._workloads.registry import create
from ..._model.settings import Workload
from ..._prometheus.options import is_live
from .. import plan_text
from ..context import HostContext
from ..rollout.domains import hosts_at_once
from . import live

_Thing = TypeVar("_Thing")
_LOOPBACK = re.compile(r"localhost|127\.[0-9.]+|::1")


def check_workloads(hosts: list[HostContext]) -> None:
    """From the variables alone."""
    targets = {host.name for host in hosts}
    workloads = [workload for host in hosts for workload in host.settings["workloads"]]
    for workload in workloads:
        if workload["run_on"] in targets and len(targets) > 1:
            raise MitigationError(
                f"{workload['run_on']} runs the workload '{workload['label']}' for other hosts, so it cannot be "
                "measured in the same run. Leave it out with mitigation_hosts or --limit."
            )
    settings = hosts[0].settings
    live.check_hosts(hosts)
    categories = (
        "application" if is_live(one) else create(one["name"], one["options"], 1).category for one in workloads
    )
    if settings["budget_percent"] is not None and not settings["self_test"] and "application" not in categories:
        raise MitigationError(
            "mitigation_budget_percent is judged on applications, and this run has only microbenchmarks. "
            "Add your own command, or a workload such as redis, nginx or postgres, to mitigation_workloads."
        )


def require_own_machines(hosts: list[HostContext]) -> None:
    """Machine ids are often cloned with the disk. A boot id belongs to one running kernel."""
    if names := _shared((host.survey["runs"]["boot_id"], host.name) for host in hosts if not host.history.closed):
        raise MitigationError(
            f"{plan_text.names(names[1])} are one machine, which would be rebooted and counted once for each name. "
            "Keep one of them, with mitigation_hosts or --limit."
        )


def require_fair_measurements(hosts: list[HostContext], forks: int) -> None:
    """`hosts` are those that will be measured."""
    targets = [(target, host.name) for host in hosts for target in _targets(host)]
    if shared := _shared(targets):
        raise MitigationError(
            f"{plan_text.names(shared[1])} would each be credited with the figures of {shared[0][0]}. Give each host "
            "its own, with the host's name in the workload, or measure one host with --limit."
        )
    at_once = hosts_at_once(hosts[0].settings["serial"], len(hosts))
    generators = [(item["run_on"], host.name) for host in hosts for item in host.settings["workloads"]]
    if at_once > 1 and (crowded := _shared(pair for pair in generators if pair[0])):
        raise MitigationError(
            f"{plan_text.names(crowded[1])} could be measured at once from {crowded[0]}, and would slow each other. "
            "Set mitigation_serial to 1, or give each host a run_on of its own."
        )
    if at_once > forks:
        raise MitigationError(
            f"mitigation_serial takes {at_once} hosts at a time, but Ansible works on {forks}, so the others would "
            f"settle for longer before they are measured. Add --forks {at_once}, or lower mitigation_serial."
        )


def _targets(host: HostContext) -> Iterable[tuple[str, str]]:
    """What the host's workloads measure, where that need not be the host itself: in words, and what sets it apart."""
    for workload in filterfalse(is_live, host.settings["workloads"]):
        if address := foreign_address(workload):
            yield address, ""
        elif run_on := workload["run_on"]:
            yield f"'{workload['label']}' on {run_on}", host.settings["workload_digests"][workload["label"]]


def foreign_address(workload: Workload) -> str | None:
    """The server that it loads, unless that is where it runs."""
    address = workload["options"].get("url") or workload["options"].get("server") or ""
    is_local = _LOOPBACK.fullmatch(urlsplit(address if "//" in address else f"//{address}").hostname or "")
    return address if address and not is_local else None


def _shared(pairs: Iterable[tuple[_Thing, str]]) -> tuple[_Thing, list[str]] | None:
    """The first thing that several hosts have, with those hosts."""
    hosts: dict[_Thing, dict[str, None]] = defaultdict(dict)
    for thing, host in pairs:
        hosts[thing][host] = None
    return next(((thing, list(names)) for thing, names in hosts.items() if len(names) > 1), None)
