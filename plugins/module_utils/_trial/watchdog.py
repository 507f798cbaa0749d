# SPDX-License-Identifier: GPL-3.0-or-later
"""Lending the host's watchdog to a trial. The device is never opened here, since that would start it.

It admits one holder and systemd comes first, so a wrong yes would take a cluster's fencing away.
"""

import os
import re
from typing import List, Optional

from .._cmdline import TRIAL_MARKER, contains
from .._errors import MitigationError
from .._host import Host
from .running import has_systemd, running_line

SECONDS = 120
# systemd 252 cannot let go of a watchdog that the kernel command line gave it, but can of one that it was given over
# D-Bus. So a trial that may be kept starts this unit instead.
UNIT = "/etc/systemd/system/specfleet-watchdog.service"
UNIT_TOKEN = f"systemd.wants={os.path.basename(UNIT)}"
_UNIT_TEXT = """\
[Unit]
Description=Watchdog of a specfleet.mitigations trial boot
ConditionKernelCommandLine={marker}
Wants=dbus.service
After=dbus.service

[Service]
Type=oneshot
ExecStart=-/usr/bin/env {command}
"""

_DEVICES = "/sys/class/watchdog"
# Installed is enough: on a drained node they are stopped, and Patroni holds the device only while it leads.
_CLAIMANTS = (
    *("sbd", "corosync", "watchdog-mux", "wdmd", "patroni"),
    *("watchdog", "wd_keepalive", "watchdogd", "bmc-watchdog", "ipmiutil_wdt", "hp-asrd"),
)
_PROGRAM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
# No hardware makes the kernel load these, so somebody did it for a purpose.
_CHOSEN_DRIVERS = ("softdog", "ipmi_watchdog")
_SYSTEMD_FOLDERS = ("/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd", "/lib/systemd")
_SYSTEMD_SETTING = re.compile(r"^\s*\w*Watchdog\w*\s*=", re.MULTILINE)


def has_free_watchdog(host: Host) -> bool:
    devices = host.list_dir(_DEVICES)
    return (
        has_systemd(host)
        and "watchdog0" in devices
        and all(_is_idle(host, device) for device in devices)
        and not any(host.exists(f"/sys/module/{driver}") for driver in _CHOSEN_DRIVERS)
        and not any(host.exists(f"{folder}/{name}") for folder in _PROGRAM_FOLDERS for name in _CLAIMANTS)
        and not _is_set_in_systemd(host)
    )


def why_it_would_stay(host: Host) -> Optional[str]:
    """What would keep a trial from giving a free watchdog back."""
    if host.value(f"{_DEVICES}/watchdog0/nowayout") != "0":
        return "the watchdog cannot be stopped once it is started"
    if not host.exists("/run/dbus/system_bus_socket"):
        return "there is no D-Bus, which stopping the watchdog needs"
    return None


def prepare(host: Host, line: str) -> None:
    """For the next boot, which has this line."""
    if contains(line, UNIT_TOKEN):
        host.write(UNIT, _UNIT_TEXT.format(marker=TRIAL_MARKER, command=" ".join(_setting(SECONDS))))


def give_back(host: Host) -> None:
    if not contains(running_line(host), UNIT_TOKEN):
        return
    host.run(_setting(0))
    if host.value(f"{_DEVICES}/watchdog0/state") != "inactive":
        raise MitigationError("The watchdog could not be stopped.")


def _setting(seconds: int) -> List[str]:
    manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
    return ["busctl", "set-property", *manager, "RuntimeWatchdogUSec", "t", str(seconds * 1000000)]


def _is_idle(host: Host, device: str) -> bool:
    """A kernel that does not tell the state counts as busy, and so does a device that was given to a service's user."""
    return (
        host.read(f"{_DEVICES}/{device}/state") == "inactive\n"
        and host.exists(f"/dev/{device}")
        and all(
            os.stat(host.path(node)).st_uid == os.geteuid()
            for node in filter(host.exists, (f"/dev/{device}", "/dev/watchdog"))
        )
    )


def _is_set_in_systemd(host: Host) -> bool:
    """Any of its watchdog settings, `off` too: the trial's parameter would override them all."""
    files = [f"{folder}/system.conf" for folder in _SYSTEMD_FOLDERS]
    files += [f"{file}.d/{name}" for file in files for name in host.list_dir(f"{file}.d", "*.conf")]
    return any(_SYSTEMD_SETTING.search(host.read(file) or "") for file in files)
