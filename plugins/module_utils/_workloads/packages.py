# SPDX-License-Identifier: GPL-3.0-or-later
"""Installing tools with apt, dnf or zypper, without leaving a service started or enabled."""

import contextlib
import os
import re
from typing import Iterator, List, Optional, Sequence, Set

from .._errors import MitigationError
from .._host import Host
from .workload import Program

INSTALL_LIMIT_SECONDS = 1800
_POLICY = "/usr/sbin/policy-rc.d"
_POLICY_ASIDE = _POLICY + ".specfleet-saved"
# It holds back services only for our own apt-get, so it is harmless should a power cut leave it in place.
_POLICY_SCRIPT = f"""#!/bin/sh
# Put here by specfleet.mitigations while it installs benchmark tools.
[ -n "$SPECFLEET_INSTALLING" ] && exit 101
[ -x {_POLICY_ASIDE} ] && exec {_POLICY_ASIDE} "$@"
exit 0
"""
_APT_ENVIRONMENT = ["SPECFLEET_INSTALLING=1", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]
_APT_GET = ["apt-get", "--yes", "--quiet", "-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Options::=--force-confold"]
_INSTALL = {
    "apt": [*_APT_GET, "--no-install-recommends", "--no-remove", "install"],
    "dnf": ["dnf", "--assumeyes", "--setopt=install_weak_deps=False", "install"],
    "zypper": ["zypper", "--non-interactive", "install", "--no-recommends"],
}
# The option that only prints the plan, and how the plan names a package that would be upgraded.
_DRY_RUN = {
    "apt": ("--simulate", r"^Inst (\S+) \["),
    "dnf": ("--assumeno", r"^Upgrading:\s+(\S+)"),
    "zypper": ("--dry-run", r"going to be upgraded:\s+(\S+)"),
}
_OFFERS = {
    "dnf": ["dnf", "--quiet", "info"],
    "zypper": ["zypper", "--non-interactive", "search", "--match-exact"],
}
_SERVICE_FILE = re.compile(r"(?:/usr)?/lib/systemd/system/([^/@]+\.(?:service|socket|timer|path))|/etc/init\.d/([^/]+)")


def package_manager(host: Host) -> Optional[str]:
    return next((name for name, command in _INSTALL.items() if host.which(command[0])), None)


def ways_to_get(program: Program, manager: Optional[str]) -> List[List[str]]:
    ways: Sequence[str] = getattr(program, manager) if manager else ()
    return [way.format(kernel=os.uname().release).split() for way in ways]


def install(host: Host, manager: str, programs: Sequence[Program], failures: List[str]) -> List[str]:
    """Install what can be, and return the packages that are new. What went wrong is added to failures."""
    before, clusters = _installed(host, manager), _postgres_clusters(host)
    try:
        if manager == "apt":
            # One unreachable repository should not stop an install from the others.
            host.run([*_APT_GET, "update"], timeout=600, check=False)
        for program in programs:
            try:
                if not program.find():
                    _install_one(host, manager, program)
            except MitigationError as error:
                failures.append(str(error))
    finally:
        added = sorted(_installed(host, manager) - before)
        # Debian makes a cluster along with the server, and a postgresql.service that was already there would start it.
        for start_file in _postgres_clusters(host) - clusters:
            host.write(start_file, re.sub("(?m)^auto$", "manual", host.read(start_file) or "auto"))
        _switch_off_services(host, manager, added)
    return added


def _install_one(host: Host, manager: str, program: Program) -> None:
    ways = ways_to_get(program, manager)
    packages = next((way for way in ways if all(_offered(host, manager, name) for name in way)), None)
    if packages is None:
        names = " or ".join(" with ".join(way) for way in ways)
        raise MitigationError(f"No enabled repository offers {names}. Enable one that does (such as EPEL).")
    option, sign = _DRY_RUN[manager]
    plan = host.run([*(word for word in _INSTALL[manager] if word != "--assumeyes"), option, *packages], check=False)
    upgrades = re.findall(sign, plan.stdout, re.MULTILINE)
    if upgrades:
        raise MitigationError(
            f"Installing {' '.join(packages)} would also upgrade {', '.join(upgrades)}, which the host may be using. "
            "Install it yourself, or bring the host up to date first."
        )
    if manager == "apt":
        with _services_held_back(host):
            host.run(["env", *_APT_ENVIRONMENT, *_INSTALL["apt"], *packages], timeout=INSTALL_LIMIT_SECONDS)
    else:
        host.run([*_INSTALL[manager], *packages], timeout=INSTALL_LIMIT_SECONDS)


def _offered(host: Host, manager: str, package: str) -> bool:
    if manager == "apt":
        return bool(re.search(r"Candidate: [0-9]", host.run(["apt-cache", "policy", package], check=False).stdout))
    return host.run([*_OFFERS[manager], package], check=False).status == 0


def _installed(host: Host, manager: str) -> Set[str]:
    if manager == "apt":
        rows = host.run(["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${binary:Package}\n"]).stdout
        absent = ("not-installed", "config-files")
        return {row.split()[1] for row in rows.splitlines() if row.split()[0] not in absent}
    return set(host.run(["rpm", "--query", "--all", "--queryformat", "%{NAME}\n"]).stdout.split())


def _postgres_clusters(host: Host) -> Set[str]:
    versions = [f"/etc/postgresql/{version}" for version in host.list_dir("/etc/postgresql")]
    return {f"{version}/{name}/start.conf" for version in versions for name in host.list_dir(version)}


@contextlib.contextmanager
def _services_held_back(host: Host) -> Iterator[None]:
    """Debian's packages start their services unless policy-rc.d forbids it."""
    policy, aside = (os.path.join(host.path("/usr/sbin"), os.path.basename(p)) for p in (_POLICY, _POLICY_ASIDE))
    if os.path.lexists(policy) and host.read(_POLICY) != _POLICY_SCRIPT:
        os.rename(policy, aside)
    try:
        host.write(_POLICY, _POLICY_SCRIPT, mode=0o755)
        yield
    finally:
        if os.path.lexists(aside):
            os.rename(aside, policy)
        else:
            host.remove(_POLICY)


def _switch_off_services(host: Host, manager: str, packages: List[str]) -> None:
    """Only the services in packages that were not there before: the host's own are never touched."""
    if not packages:
        return
    lister = ["dpkg-query", "--listfiles"] if manager == "apt" else ["rpm", "--query", "--list"]
    files = [_SERVICE_FILE.fullmatch(path) for path in host.run([*lister, *packages]).stdout.splitlines()]
    units = sorted({file.group(1) for file in files if file and file.group(1)})
    scripts = sorted({file.group(2) for file in files if file and file.group(2)})
    if host.which("update-rc.d"):
        for script in scripts:
            host.run(["update-rc.d", script, "disable"], check=False)
    running_systemd = host.exists("/run/systemd/system")
    for unit in units if host.which("systemctl") else []:
        host.run(["systemctl", "disable", *(["--now"] if running_systemd else []), unit], check=False)

    left = [unit for unit in units if _is_enabled(host, unit)]
    left += [script for script in scripts if any(host.list_dir(f"/etc/rc{n}.d", f"S??{script}") for n in "2345")]
    if running_systemd:
        left += [unit for unit in units if host.run(["systemctl", "is-active", unit], check=False).status == 0]
    if left:
        raise MitigationError(
            f"The packages {', '.join(packages)} were installed, but {', '.join(sorted(set(left)))} could not be "
            "switched off. Stop and disable that by hand, or it will run during the measurements."
        )


def _is_enabled(host: Host, unit: str) -> bool:
    folder = "/etc/systemd/system"
    return any(host.list_dir(f"{folder}/{wants}", unit) for wants in host.list_dir(folder, "*.wants"))
