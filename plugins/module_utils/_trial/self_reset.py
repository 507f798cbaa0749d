# SPDX-License-Identifier: GPL-3.0-or-later
"""The parameters that make a failed trial reboot, and so reach the default entry, instead of waiting for a person.

They only choose what follows a failure. None switches a detector on, which would cost a timer or a counter.
"""

import contextlib
import re
from typing import Dict, List, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import MitigationError
from .._host import Host
from . import watchdog
from .running import in_trial, running_line

_PANIC_SECONDS = 10
_ALWAYS = (
    # initramfs-tools reads this too, and then opens no shell.
    f"panic={_PANIC_SECONDS}",
    "rd.shell=0",
    "rd.emergency=reboot",
    # Without it dracut can wait for a device for ever. It leaves time for dracut's own 180 seconds of retries.
    "rd.timeout=240",
    "systemd.crash_reboot=1",
)
_OOPS = "oops=panic"
_SOFT_LOCKUP = "softlockup_panic=1"
_HARD_LOCKUP = "nmi_watchdog=panic"
_WATCHDOG = f"systemd.watchdog_sec={watchdog.SECONDS}"
_ALL = (*_ALWAYS, _OOPS, _SOFT_LOCKUP, _HARD_LOCKUP, _WATCHDOG)
# What those parameters set in the running kernel.
_PANIC_SETTINGS = ("panic", "panic_on_oops", "softlockup_panic", "hardlockup_panic")
_FAILURE_TOKEN = re.compile(r"panic|^nmi_watchdog|^systemd\.watchdog")

# Bits of /proc/sys/kernel/tainted.
_HAD_OOPS = 1 << 7
_HAD_SOFT_LOCKUP = 1 << 14


def self_reset_tokens(host: Host, guest: bool) -> List[str]:
    """What every trial of this host carries."""
    line = running_line(host)
    if in_trial(host):
        # A resumed run keeps its first choice. The watchdog, for one, is now held by the trial itself.
        return [token for token in _ALL if token in _ALWAYS or cmdline.contains(line, token)]
    # What the host lives through on its approved line would otherwise end every trial, the baseline's too.
    taints = int(host.read("/proc/sys/kernel/tainted") or 0)
    wanted = {
        _OOPS: not taints & _HAD_OOPS,
        # A guest that its hypervisor keeps waiting looks locked up to itself.
        _SOFT_LOCKUP: not guest and not taints & _HAD_SOFT_LOCKUP,
        _HARD_LOCKUP: not guest,
        _WATCHDOG: watchdog.has_free_watchdog(host),
    }
    return [token for token in _ALL if wanted.get(token, True)]


def with_self_reset(line: str, tokens: Sequence[str]) -> str:
    """The line with these tokens at its end, where they win. Other values stay: nmi_watchdog=0 must keep its effect."""
    needed = [token for token in tokens if not _is_settled(line, token)]
    return cmdline.edit(line, needed, drop=lambda token: token in needed)


def for_keeping(line: str, tokens: Sequence[str]) -> List[str]:
    """The tokens for a trial of this line that may be kept running, so that its watchdog can be given back."""
    return [watchdog.UNIT_TOKEN if token == _WATCHDOG and not _is_settled(line, token) else token for token in tokens]


def why_watchdog_stays(host: Host, tokens: Sequence[str]) -> Optional[str]:
    return watchdog.why_it_would_stay(host) if _WATCHDOG in tokens else None


def failure_tokens(line: str) -> List[str]:
    """A line's own say in what follows a failure."""
    tokens = cmdline.kernel_tokens(without_self_reset(line))
    return sorted(token for token in tokens if _FAILURE_TOKEN.search(token))


def without_self_reset(line: str) -> str:
    """A trial's line as its profile chose it. What the trial added follows the marker."""
    chosen, marker, added = line.partition(f"{cmdline.TRIAL_MARKER}=")
    return chosen + marker + cmdline.edit(added, drop=lambda token: token in _ALL)


def without_trial_tokens(line: str) -> str:
    """Without the marker and the units that it starts, too."""
    own = (f"{cmdline.TRIAL_MARKER}=", "systemd.wants=specfleet-")
    return cmdline.edit(without_self_reset(line), drop=lambda token: token.startswith(own))


def keep_rebooting_on_panic(host: Host) -> None:
    """In a running trial, undo a `kernel.panic = 0` from sysctl.d or tuned, which overrides the line."""
    if read_panic_settings(host).get("panic") != "0":
        return
    try:
        _set(host, "panic", str(_PANIC_SECONDS))
    except OSError as error:
        raise MitigationError(
            f"A crash would leave this trial hanging: kernel.panic is 0 and cannot be set ({error.strerror}). "
            "Take that setting out of the host's sysctl files."
        ) from error


def read_panic_settings(host: Host) -> Dict[str, str]:
    found = {name: host.value(f"/proc/sys/kernel/{name}") for name in _PANIC_SETTINGS}
    return {name: value for name, value in found.items() if value}


def restore_panic_settings(host: Host, earlier: Dict[str, str]) -> None:
    """In a trial, go back to what the host had before it."""
    for name, value in read_panic_settings(host).items():
        if name not in earlier:
            raise MitigationError(f"The kernel before this one had no kernel.{name} to go back to.")
        if value != earlier[name]:
            with contextlib.suppress(OSError):
                _set(host, name, earlier[name])
        if read_panic_settings(host).get(name) != earlier[name]:
            raise MitigationError(f"kernel.{name} could not be set back to {earlier[name]}.")


def _set(host: Host, name: str, value: str) -> None:
    with open(host.path(f"/proc/sys/kernel/{name}"), "w", encoding="ascii") as file:
        file.write(f"{value}\n")


def _is_settled(line: str, token: str) -> bool:
    """Whether the line already has this token, or the administrator's own choice in its place."""
    name = cmdline.name_of(token)
    values = {cmdline.name_of(own): cmdline.value_of(own) or "" for own in cmdline.kernel_tokens(line)}
    if token == _WATCHDOG:
        return any(other.startswith("systemd.watchdog_") for other in values)
    if name == "rd.timeout" and "rd.retry" in values:
        return True
    if name in ("panic", "rd.timeout"):
        # Zero means for ever.
        return bool(re.fullmatch(r"-?[1-9][0-9]*", values.get(name, "")))
    return values.get(name) == cmdline.value_of(token)
