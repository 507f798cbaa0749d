# SPDX-License-Identifier: GPL-3.0-or-later
"""Other people's work on a host, which a trial must neither expose nor interrupt."""

import json
import re
from typing import List, Sequence

from .._boot.stack import BootStack
from .._errors import Refusal
from .._host import Host

WAIVERS = ("virtual_machines", "pods", "mesh_node")

# Process names are cut to 15 characters. kvm-pit and kvm-nx-lpage are threads that the kernel runs for each machine.
_MONITOR = re.compile(
    r"qemu-system|qemu-kvm|kvm\Z|kvm-pit|kvm-nx-lpage|firecracker|cloud-hyperviso|crosvm|VBoxHeadless|vmware-vmx"
)

_TRIAL_REFUSALS = {
    "virtual_machines": (
        "The host runs virtual machines, which a trial would interrupt and expose. "
        "Move them away with mitigation_drain_tasks, and keep them from starting at boot"
    ),
    "pods": (
        "The host runs Kubernetes pods, which a trial would interrupt and expose. "
        "Drain the node with mitigation_hooks=kubernetes or mitigation_drain_tasks"
    ),
    "mesh_node": "The host is an automation mesh node and may be carrying this very job. Leave it out",
}
_REBOOT_REFUSALS = {
    "virtual_machines": "The host runs virtual machines, which a reboot would interrupt. Move them away first",
    "pods": "The host runs Kubernetes pods, which a reboot would interrupt. Drain the node first",
    "mesh_node": "The host is an automation mesh node and may be carrying this very job. Leave it out",
}


def tenant_refusals(host: Host, waivers: Sequence[str]) -> List[str]:
    return [f"{_TRIAL_REFUSALS[kind]}, or add {kind} to mitigation_waive." for kind in _unwaived_kinds(host, waivers)]


def require_safe_reboot(stack: BootStack, waivers: Sequence[str]) -> None:
    """For a reboot outside a run, where no hook drains the host."""
    refusals = [f"{_REBOOT_REFUSALS[kind]}, or waive '{kind}'." for kind in _unwaived_kinds(stack.host, waivers)]
    refusals += stack.reboot_refusals(waivers)
    if refusals:
        raise Refusal(f"Nothing was changed, because the change needs a reboot. {' '.join(refusals)}")


def runs_virtual_machines(host: Host) -> bool:
    return "virtual_machines" in _unwaived_kinds(host, ())


def _unwaived_kinds(host: Host, waivers: Sequence[str]) -> List[str]:
    """What the host carries, by the names of the waivers."""
    processes = host.list_dir("/proc", "[0-9]*")
    names = {host.value(f"/proc/{process}/comm", 64) for process in processes}
    kinds = []
    if any(_MONITOR.match(name) for name in names) or host.list_dir("/sys/bus/xen-backend/devices"):
        kinds.append("virtual_machines")
    in_pods = any("kubepods" in (host.read(f"/proc/{process}/cgroup", 65536) or "") for process in processes)
    if in_pods and not _only_node_pods(host):
        kinds.append("pods")
    if "receptor" in names:
        kinds.append("mesh_node")
    return [kind for kind in kinds if kind not in waivers]


def _only_node_pods(host: Host) -> bool:
    """A drained node keeps its DaemonSet and static pods. Only the container runtime can tell them from the rest."""
    if not host.which("crictl"):
        return False
    return lists_only_node_pods(host.run(["crictl", "pods", "--state", "ready", "-o", "json"], check=False).stdout)


def lists_only_node_pods(listing: str) -> bool:
    try:
        pods = json.loads(listing)["items"]
    except (ValueError, KeyError, TypeError):
        return False
    return bool(pods) and all(
        "pod-template-generation" in (pod.get("labels") or {})
        or (pod.get("annotations") or {}).get("kubernetes.io/config.source") == "file"
        for pod in pods
    )
