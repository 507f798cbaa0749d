# SPDX-License-Identifier: GPL-3.0-or-later
"""The timer that reboots a trial to the default entry when the controller falls silent, and the notice about it.

The units are not enabled: only a trial's own command line starts them, so they are inert on any other boot.
"""

import shlex
from typing import List, Sequence

from .._cmdline import TRIAL_MARKER
from .._errors import MitigationError
from .._host import Host
from . import watchdog
from .running import SWITCHED, has_systemd

WAIVER = "no_systemd"
_NAME = "specfleet-return"
START_TOKEN = f"systemd.wants={_NAME}.timer"

_UNITS = "/etc/systemd/system"
_RUNTIME_UNITS = "/run/systemd/system"
_NOTICE = "/etc/profile.d/specfleet-trial.sh"
_UNDOING = f"{_RUNTIME_UNITS}/{_NAME}.service"
_FILES = (f"{_UNITS}/{_NAME}.timer", f"{_UNITS}/{_NAME}.service", _NOTICE, watchdog.UNIT, _UNDOING)

# Without default dependencies, both units still work in a boot that ends in emergency mode.
_TIMER = """\
[Unit]
Description=Time limit of a specfleet.mitigations trial boot
DefaultDependencies=no
IgnoreOnIsolate=yes

[Timer]
OnBootSec={seconds}
AccuracySec=1s
Unit={name}.service
"""

# Starting reboot.target goes through the boot loader; `systemctl reboot` may choose kexec or a soft reboot.
_SERVICE = """\
[Unit]
Description=End a specfleet.mitigations trial boot
DefaultDependencies=no
IgnoreOnIsolate=yes
ConditionKernelCommandLine={marker}

[Service]
Type=oneshot
ExecStart=-/usr/bin/env {disarm}
ExecStart=/usr/bin/env systemctl --no-block --job-mode=replace-irreversibly start reboot.target
"""

_UNDOING_SERVICE = """\
[Unit]
Description=Put back what specfleet.mitigations has switched
DefaultDependencies=no
IgnoreOnIsolate=yes
ConditionPathExists={switched}

[Service]
Type=oneshot
ExecStart=/bin/sh -c '{undo} || systemctl --no-block --job-mode=replace-irreversibly start reboot.target'
"""

_NOTICE_SCRIPT = """\
# Written by specfleet.mitigations, which removes it at the end of the run.
case "$-" in *i*) case " $(cat /proc/cmdline) " in *" {marker}="*)
    printf '%s\\n' {lines}
esac esac
"""


def refusals(host: Host, waivers: Sequence[str]) -> List[str]:
    if has_systemd(host) or WAIVER in waivers:
        return []
    return [
        "There is no systemd, so no return timer: a trial that loses the controller would stay until a reboot. "
        f"To accept that, add {WAIVER} to mitigation_waive."
    ]


def install(host: Host, seconds: int, disarm_command: Sequence[str], description: str) -> None:
    """Prepare the next boot. The timer first cancels any one-shot, which would otherwise start another trial."""
    notice = ["", f"This is a trial boot: {description}.", "CPU mitigations may be off, and it can reboot at any time."]
    if has_systemd(host):
        disarm = " ".join(shlex.quote(word) for word in disarm_command)
        host.write(f"{_UNITS}/{_NAME}.service", _SERVICE.format(marker=TRIAL_MARKER, disarm=disarm))
        host.write(f"{_UNITS}/{_NAME}.timer", _TIMER.format(seconds=seconds, name=_NAME))
        notice += [
            "It returns to the default entry by itself if the controller falls silent.",
            f"  Pause that timer (a live run restarts it):  sudo systemctl stop '{_NAME}*.timer'",
            f"  End the trial now:                          sudo systemctl start {_NAME}.service",
        ]
    else:
        notice.append("Reboot to end the trial and return to the default entry.")
    lines = " ".join(shlex.quote(line) for line in [*notice, ""])
    host.write(_NOTICE, _NOTICE_SCRIPT.format(marker=TRIAL_MARKER, lines=lines))


def install_within_boot(host: Host, undo_command: str) -> None:
    """For switches that were thrown at run time: the timer undoes them, and reboots only if that fails."""
    if has_systemd(host) and not host.exists(_UNDOING):
        host.write(_UNDOING, _UNDOING_SERVICE.format(switched=SWITCHED, undo=undo_command))
        if host.is_live:
            host.run(["systemctl", "daemon-reload"])


def extend(host: Host, seconds: int) -> None:
    """Move the running trial's deadline to `seconds` from now.

    Each deadline is a new unit, because systemd would see an edit to a loaded one only after a slow reload.
    """
    if not has_systemd(host):
        return
    uptime = float((host.read("/proc/uptime") or "0").split()[0])
    deadline = int(uptime) + seconds
    unit = f"{_NAME}-{deadline}.timer"
    earlier = [name for name in host.list_dir(_RUNTIME_UNITS, f"{_NAME}-*.timer") if name != unit]
    host.write(f"{_RUNTIME_UNITS}/{unit}", _TIMER.format(seconds=deadline, name=_NAME))
    if host.is_live:
        host.run(["systemctl", "start", unit])
        host.run(["systemctl", "stop", f"{_NAME}.timer", *earlier], check=False)
        states = host.run(["systemctl", "is-active", unit, f"{_NAME}.timer", *earlier], check=False).stdout.split()
        if states[:1] != ["active"] or "active" in states[1:]:
            raise MitigationError(f"The return timer could not be renewed. See 'systemctl status {unit}' on the host.")
    for name in earlier:
        host.remove(f"{_RUNTIME_UNITS}/{name}")


def cancel(host: Host) -> None:
    """For a trial that goes on running. Its line still wants the first timer, so systemd must forget that unit."""
    deadlines = host.list_dir(_RUNTIME_UNITS, f"{_NAME}-*.timer")
    timers, is_running = [f"{_NAME}.timer", *deadlines], has_systemd(host) and host.which("systemctl")
    if is_running:
        host.run(["systemctl", "stop", *timers], check=False)
    for name in deadlines:
        host.remove(f"{_RUNTIME_UNITS}/{name}")
    remove(host)
    if is_running:
        host.run(["systemctl", "daemon-reload"])
        if set(host.run(["systemctl", "is-active", *timers], check=False).stdout.split()) != {"inactive"}:
            raise MitigationError("The return timer could not be stopped.")


def is_installed(host: Host) -> bool:
    return any(host.exists(path) for path in _FILES)


def remove(host: Host) -> None:
    # A reboot has ended a trial boot's own timers.
    for name in host.list_dir(_RUNTIME_UNITS, f"{_NAME}-*.timer") if host.exists(_UNDOING) else ():
        if host.is_live:
            host.run(["systemctl", "stop", name], check=False)
        host.remove(f"{_RUNTIME_UNITS}/{name}")
    for path in _FILES:
        host.remove(path)
