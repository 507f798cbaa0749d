# SPDX-License-Identifier: GPL-3.0-or-later
"""Containers and other users' sessions, which could read the host's memory in a boot with less protection."""

import json
import os
import re
import struct
from typing import Dict, Iterator, List, Optional, Sequence, Set

from .._errors import first_names
from .._host import Host

WAIVERS = ("containers", "sessions")
# Each is followed by a name, as in container:node-exporter.
SINGLE_WAIVERS = ("container:", "session:")

_NAMES_SHOWN = 10
_SHORT_ID = 12
# Control groups, under the systemd and the cgroupfs driver. Podman's monitor, libpod-conmon-ID, is no container.
_BY_ID = re.compile(r"/(?:docker|libpod|nerdctl)[-/]([0-9a-f]{64})")
_BY_NAME = re.compile(r"/(?:lxc\.payload[./]|lxc/|systemd-nspawn@|machine-lxc\\x2d\d+\\x2d)([^/\n]+)")
_PODMAN_LIST = "containers/storage/overlay-containers/containers.json"
# glibc's struct utmp: type, process and user.
_UTMP = struct.Struct("h2xi36x32s308x")
_USER_PROCESS = 7


def neighbour_refusals(host: Host, waivers: Sequence[str]) -> List[str]:
    refusals = []
    containers = [] if "containers" in waivers else _containers(host, waivers)
    if containers:
        refusals.append(
            f"The host runs containers ({first_names(containers, _NAMES_SHOWN)}), which a profile with less protection "
            "would expose it to. Stop them with mitigation_drain_tasks and keep them from starting at boot, or "
            f"add container:{containers[0]} or containers to mitigation_waive."
        )
    users = [] if "sessions" in waivers else [name for name in _other_users(host) if f"session:{name}" not in waivers]
    if users:
        refusals.append(
            f"Other users are logged in ({first_names(users, _NAMES_SHOWN)}), whom a profile with less protection "
            f"would expose the host to. End their sessions with mitigation_drain_tasks, or add session:{users[0]} or "
            "sessions to mitigation_waive."
        )
    return refusals


def _containers(host: Host, waivers: Sequence[str]) -> List[str]:
    ids: Set[str] = set()
    names: Set[str] = set()
    for process in host.list_dir("/proc", "[0-9]*"):
        groups = host.read(f"/proc/{process}/cgroup", 65536) or ""
        # Pods have a check of their own, which lets a node's own ones pass.
        if "kubepods" not in groups:
            ids.update(_BY_ID.findall(groups))
            names.update(re.sub(r"\.(service|scope)$", "", name) for name in _BY_NAME.findall(groups))
    podman = _podman_names(host) if ids else {}
    for container in ids:
        if not {f"container:{container}", f"container:{container[:_SHORT_ID]}"} & set(waivers):
            names.add(_docker_name(host, container) or podman.get(container) or container[:_SHORT_ID])
    return sorted(name for name in names if f"container:{name}" not in waivers)


def _docker_name(host: Host, container: str) -> Optional[str]:
    try:
        return str(json.loads(host.read(f"/var/lib/docker/containers/{container}/config.v2.json") or "")["Name"][1:])
    except (ValueError, KeyError, TypeError):
        return None


def _podman_names(host: Host) -> Dict[str, str]:
    names = {}
    for folder in ["/var/lib", *(f"/home/{user}/.local/share" for user in host.list_dir("/home"))]:
        try:
            listed = json.loads(host.read(f"{folder}/{_PODMAN_LIST}") or "[]")
            names.update({container["id"]: str(container["names"][0]) for container in listed})
        except (ValueError, LookupError, TypeError):
            continue
    return names


def _other_users(host: Host) -> List[str]:
    """All but root and whoever we logged in as."""
    sessions = list(_logind_sessions(host))
    own_ids = ("0", host.value("/proc/self/loginuid"))
    own = {"root", os.environ.get("SUDO_USER")} | {one.get("USER") for one in sessions if one.get("UID") in own_ids}
    users = {one.get("USER") or one.get("UID", "") for one in sessions} | set(_utmp_users(host))
    return sorted(user for user in users if user and user not in own)


def _logind_sessions(host: Host) -> Iterator[Dict[str, str]]:
    """One that is closing still has processes, such as a terminal multiplexer's. A login screen is nobody's."""
    for name in host.list_dir("/run/systemd/sessions"):
        text = "" if name.endswith(".ref") else host.read(f"/run/systemd/sessions/{name}", 65536) or ""
        session = dict(re.findall(r"(?m)^(\w+)=(.*)$", text))
        if session and session.get("CLASS", "user").startswith("user"):
            yield session


def _utmp_users(host: Host) -> Iterator[str]:
    """For logins that logind does not see. A crash leaves entries whose process is gone."""
    content = host.read_bytes("/run/utmp") or b""
    for kind, process, user in _UTMP.iter_unpack(content[: len(content) - len(content) % _UTMP.size]):
        if kind == _USER_PROCESS and host.exists(f"/proc/{process}"):
            yield user.partition(b"\0")[0].decode("utf-8", "replace")
