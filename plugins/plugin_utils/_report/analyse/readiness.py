# SPDX-License-Identifier: GPL-3.0-or-later
"""Which of the audited hosts an experiment or an enforcement would take."""

import re
from collections.abc import Sequence
from typing import get_args

from ..._model.facts import ReadinessStatus
from ..._model.report import FleetReadiness, ReadinessGroup, Remark
from ..model import Host, by_hosts


def readiness_section(hosts: Sequence[Host]) -> FleetReadiness | None:
    groups = by_hosts(ReadinessGroup({**host.readiness, "hosts": [host.name]}) for host in hosts if host.readiness)
    if not groups:
        return None
    statuses = {
        status: sum(len(group["hosts"]) for group in groups if group["status"] == status)
        for status in get_args(ReadinessStatus)
    }
    return {"statuses": statuses, "groups": groups}


def holds(hosts: Sequence[Host]) -> list[Remark]:
    """Without the time of day, the hosts of one rollback are one row."""
    return by_hosts(
        Remark(text="Held since a rollback " + re.sub(r"T[0-9:]{8}Z", "", host.hold, count=1), hosts=[host.name])
        for host in hosts
        if host.hold
    )
