# SPDX-License-Identifier: GPL-3.0-or-later
"""What the operator reads while a run works: a line for each boot, and one for each host's result."""

import time

from ....module_utils._errors import MitigationError
from ..._model.left import in_words
from ..._model.records import ArmedRecord, AskedBoot, ChangeRecord, ClaimedRecord, OutcomeRecord, of_kind
from ..._model.rollout import Work
from ..._model.store import records_file
from ..._report.build import build_report
from ..._report.read.inputs import Inputs
from ..._report.render.host_result import host_result
from ..context import HostContext
from ..plan_text import duration
from ..rollout.estimate import Estimate
from ..rollout.forecast import forecast
from ..rollout.waves import Waves
from .sequence import BootSequence


def look_ahead(batch: list[HostContext]) -> None:
    """Once for each batch, since it takes a look at every host that waits."""
    scratch = batch[0].scratch
    waves = Waves(scratch)
    waiting, forks = waves.waiting(), waves.rollout["forks"]
    later = forecast(waves, Estimate(forks, scratch.paces.find() or {}), waiting)
    soak = waves.rollout["soak_seconds"] if waiting and any(host.is_canary for host in batch) else 0
    done = len(waves.parts) - len(waiting) - len(batch)
    scratch.outlook.put(
        {
            "hosts": len(waves.parts),
            "places": {host.name: place for place, host in enumerate(batch, done + 1)},
            "later_seconds": later.seconds + (0 if later.soak_seconds else soak),
            "forks": forks,
        }
    )


def say_boot(sequence: BootSequence, boot: AskedBoot) -> None:
    """Before the boot is recorded. A host on its way back after a failure has left the plan."""
    host = sequence.host
    outlook, is_stopped = host.scratch.outlook.find(), host.run.stop_reason()
    remarks, seconds = [], 0.0
    if outlook and host.name in outlook["places"]:
        if outlook["hosts"] > 1 and not host.follow_up:
            remarks.append(f"host {outlook['places'][host.name]:,} of {outlook['hosts']:,}")
        if not host.history.failures:
            seconds = _seconds_of_batch(sequence, outlook["forks"]) + (0 if is_stopped else outlook["later_seconds"])
    elif (end := host.scratch.expected_end.find()) and not is_stopped:
        seconds = end - time.time()
    remarks += [f"about {duration(seconds)} left"] if seconds > 0 else []
    host.say(boot["description"] + (f" ({', '.join(remarks)})" if remarks else ""))


def _seconds_of_batch(sequence: BootSequence, forks: int) -> float:
    """Going by this host, and by the reboots that it has made so far."""
    host, records = sequence.host, sequence.history.since(ClaimedRecord)
    batch = host.scratch.admitted.get()
    estimate, work = Estimate(forks, host.scratch.paces.find() or {}), batch[host.name]
    estimate.learn(work, records, len(batch))
    made = sum(record["reboot"] for record in of_kind(records, ArmedRecord))
    left: Work = {**work, "reboots": work["reboots"][made:], "jobs_seconds": sequence.expected_jobs_seconds()}
    return estimate.seconds([left] * len(batch), len(left["reboots"]) / max(len(work["reboots"]), 1))


def say_result(sequence: BootSequence) -> None:
    host, history = sequence.host, sequence.history
    outcome, change = history.latest(OutcomeRecord), history.last(ChangeRecord)
    reason = outcome["reason"] or ""
    # Each of these has had a line of its own.
    for failure in history.failures:
        reason = reason.replace(failure["reason"], "")
    if history.left:
        state = f"left {in_words(history.left)}"
    else:
        state = "back on its default entry" if outcome["restored"] and host.reach == "boot" else ""
    if history.has_failed:
        result = ", ".join(filter(None, ("FAILED", state)))
    elif outcome["status"] == "measured":
        result = _figures(host)
    elif outcome["status"] == "skipped":
        result = "skipped"
    else:
        result = f"done, the change is {change['result']}" if change and change["result"] != "unchanged" else "done"
    kept = ". It goes on running its trial" if sequence.is_kept() and not history.has_failed else ""
    host.say(f"{result}{kept}. {reason.strip()}".strip())


def _figures(host: HostContext) -> str:
    """By the report's own code, so that the two agree."""
    try:
        report, __ = build_report(Inputs([records_file(host.run.folder, host.name)]), {})
    except (MitigationError, OSError) as error:
        return f"done, but its records cannot be read: {error}"
    return ", ".join(filter(None, ("done", host_result(report))))
