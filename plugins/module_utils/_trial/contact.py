# SPDX-License-Identifier: GPL-3.0-or-later
"""What every call from a run owes to the host's lock, timer and journal."""

import contextlib
from typing import TYPE_CHECKING, Callable, Dict, Optional, cast

from .._errors import MitigationError
from .._host import Host
from . import return_timer
from .journal import add_to_journal
from .lock import can_hold, renew_lock, require_lock
from .running import boot_id, in_trial

if TYPE_CHECKING:
    from ...plugin_utils._model.calls import Lease, Trial
    from ...plugin_utils._model.records import Record
    from .._workloads.supervisor import Result


class RebootedUnasked(MitigationError):
    """The host is no longer in the boot that the run verified."""


def keep_in_touch(host: Host, lease: "Lease") -> None:
    """Extend the lock and the return timer, and keep the records that the controller sent along."""
    if not can_hold(lease):
        require_lock(host, lease)
        return
    renew_lock(host, lease)
    if in_trial(host) and return_timer.is_installed(host):
        return_timer.extend(host, lease["seconds"])
    add_to_journal(host, lease["run"], lease["records"])


def try_to_keep_in_touch(host: Host, lease: "Lease") -> None:
    """On the way home the host must still be ours, but a disk that takes no writes must not hold it up."""
    require_lock(host, lease)
    with contextlib.suppress(MitigationError):
        keep_in_touch(host, lease)


def require_same_boot(host: Host, expected: Optional[str]) -> None:
    if expected and boot_id(host) != expected:
        raise RebootedUnasked(
            "The host restarted although the run had not asked: a crash, a power cut, the return timer or a person."
        )


def measure_in_trial(host: Host, trial: "Trial", measure: Callable[[], "Result"]) -> "Result":
    keep_in_touch(host, trial["lease"])
    require_same_boot(host, trial["record"]["boot_id"])
    require_switches(host, trial.get("switches"))
    figures = measure()
    require_switches(host, trial.get("switches"))
    if not can_hold(trial["lease"]):
        require_lock(host, trial["lease"])
    elif not figures.get("interrupted"):
        add_to_journal(host, trial["lease"]["run"], [cast("Record", {**trial["record"], **figures})])
    return figures


def require_switches(host: Host, switches: Optional[Dict[str, str]]) -> None:
    """The return timer, or a person, can put them back without a reboot."""
    if switches:
        from .run_time import not_holding

        problem = not_holding(host, switches)
        if problem:
            raise MitigationError(f"Something else has changed a switch. {problem}")
