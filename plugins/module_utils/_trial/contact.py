# SPDX-License-Identifier: GPL-3.0-or-later
"""What every call from a run does first."""

from typing import Optional

from .._errors import MitigationError
from .._host import Host
from . import return_timer
from .journal import add_to_journal
from .lock import Lease, renew_lock
from .running import boot_id, running_line, trial_nonce


class RebootedUnasked(MitigationError):
    """The host is no longer in the boot that the run verified."""


def keep_in_touch(host: Host, lease: Lease) -> None:
    """Extend the lock and the return timer, and keep the records that the controller sent along."""
    renew_lock(host, lease)
    if trial_nonce(running_line(host)) is not None and return_timer.is_installed(host):
        return_timer.extend(host, lease["seconds"])
    add_to_journal(host, lease["run"], lease.get("records") or [])


def require_same_boot(host: Host, expected: Optional[str]) -> None:
    if expected and boot_id(host) != expected:
        raise RebootedUnasked(
            "The host restarted although the run had not asked: a crash, a power cut, the return timer or a person."
        )
