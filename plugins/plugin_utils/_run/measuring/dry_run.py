# SPDX-License-Identifier: GPL-3.0-or-later
"""Each workload runs once, briefly and unscored, before a host's first reboot, so that a mistake costs none."""

from ..._model.records import DRY_RUN, ArmedRecord, MeasurementRecord, PlanRecord, of_kind
from ..._model.settings import Workload
from ..._prometheus.options import is_live
from ..context import HostContext

LONGEST_SECONDS = 1.0


def profile_for(host: HostContext, plan: PlanRecord) -> str | None:
    """Whose options the dry run takes. A workload may depend on a `before` command, which only a trial may run."""
    if not host.settings["dry_run"] or host.settings["method"] != "boots" or any(map(is_live, plan["workloads"])):
        return None
    names = sorted(plan["profiles"], key=lambda name: name != plan["reference"])
    return next((name for name in names if not plan["profiles"][name].get("before")), None)


def is_due(host: HostContext) -> bool:
    history = host.history
    has_left = history.last(ArmedRecord) or host.survey["runs"]["in_trial"]
    is_over = has_left or history.failures or host.scratch.dry_run.has(host.name)
    return not is_over and profile_for(host, history.plan) is not None


def failures(host: HostContext) -> dict[str, str]:
    """By workload. A run that is resumed before its first reboot tries them all again."""
    history = host.history
    armed = history.all(ArmedRecord)
    attempt = armed[0]["attempt"] if armed else host.run.attempt
    records = of_kind((one for one in history.records if one["attempt"] == attempt), MeasurementRecord)
    return {record["workload"]: record["error"] for record in records if record.get("period") == DRY_RUN}


def passed(host: HostContext) -> list[Workload]:
    failed = failures(host)
    return [workload for workload in host.history.plan["workloads"] if workload["label"] not in failed]
