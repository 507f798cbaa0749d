# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts of a batch may start now, and what their outcomes mean for those that wait."""

import time
from collections import Counter
from collections.abc import Iterable

from ..._model.records import ArrivedRecord, ClaimedRecord
from ..._model.rollout import Wave, Work
from ..._report.wording import count
from .. import plan_text
from ..context import HostContext
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from .estimate import Estimate, work_of
from .waves import CANARY_WAVES, HOMEWARD_WAVES, Waves


def choose(first: HostContext, wave: Wave) -> list[HostContext] | None:
    """None if no later batch of the wave has a host that could start either."""
    scratch, waves = first.scratch, Waves(first.scratch)
    estimate = learn(first, waves)
    chosen = first.batch() if wave == "unfinished" else _with_room(waves, _wanted(waves, wave, first.batch()))
    if wave in CANARY_WAVES:
        for host in chosen:
            scratch.canary.put(host.name, host.name)
    work = {host.name: work_now(host) for host in chosen}
    if wave not in HOMEWARD_WAVES:
        for name in _too_slow(first, estimate, work):
            scratch.canary.drop(name)
            del work[name]
    scratch.admitted.put(work)
    for name in work:
        scratch.started.put(name, name)
        scratch.to_revert.drop(name)
    if work or wave in HOMEWARD_WAVES or _has_more(first, waves, wave, estimate):
        return [host for host in chosen if host.name in work]
    return None


def work_now(host: HostContext) -> Work:
    reboots = 0 if host.follow_up else rebooting_behaviour_of(host).reboots(host, host.is_canary)
    return work_of(sequence_of(host), reboots)


def _wanted(waves: Waves, wave: Wave, batch: list[HostContext]) -> list[HostContext]:
    return [host for host in batch if wave not in CANARY_WAVES or waves.is_wanted_as_canary(host.name)]


def _with_room(waves: Waves, batch: list[HostContext]) -> list[HostContext]:
    """A host may have been left out of service since the batches were made."""
    taken: Counter[str] = Counter()
    chosen = []
    for host in batch:
        domains = waves.parts[host.name]["domains"]
        if all(taken[domain] < waves.room[domain] for domain in domains):
            taken.update(domains)
            chosen.append(host)
    return chosen


def _fits(first: HostContext, estimate: Estimate, batch: Iterable[Work]) -> bool:
    deadline = first.run.deadline
    if deadline is None or time.time() + estimate.seconds(list(batch)) < deadline:
        return True
    first.scratch.is_late.put(True)
    return False


def _too_slow(first: HostContext, estimate: Estimate, work: dict[str, Work]) -> list[str]:
    """The hosts without which the others can be back in service by the deadline."""
    names = sorted(work, key=lambda name: estimate.seconds([work[name]]))
    kept = len(names)
    while kept and not _fits(first, estimate, (work[name] for name in names[:kept])):
        kept -= 1
    return names[kept:]


def _has_more(first: HostContext, waves: Waves, wave: Wave, estimate: Estimate) -> bool:
    in_order = list(map(str, first.ansible.variables["ansible_play_hosts_all"]))
    later = in_order[in_order.index(first.batch()[-1].name) + 1 :]
    wanted = filter(waves.is_wanted_as_canary, later) if wave in CANARY_WAVES else later
    return any(_fits(first, estimate, [waves.parts[name]]) for name in wanted)


def learn(first: HostContext, waves: Waves) -> Estimate:
    """The estimate, corrected by the batch that has just ended."""
    scratch = first.scratch
    estimate, batch = Estimate(waves.rollout["forks"], scratch.paces.find() or {}), scratch.admitted.find() or {}
    for name, work in batch.items():
        history = HostContext(first.ansible, scratch, name).history
        if history.finished and not history.failures:
            estimate.learn(work, history.since(ClaimedRecord), len(batch))
    scratch.paces.put(estimate.seen)
    scratch.admitted.drop()
    return estimate


def note_end(host: HostContext) -> None:
    """The run no longer has the host in hand."""
    scratch, name, history = host.scratch, host.name, host.history
    if history.left or sequence_of(host).lost_lock():
        note_outage(host)
    else:
        scratch.out.drop(name)
    if history.closed:
        scratch.refused.drop(name)
    # A host whose dry run failed has finished too, and may have been checked on its default entry.
    if host.is_canary and history.finished and history.last(ArrivedRecord) and not history.has_failed:
        scratch.cleared.put(True, str(scratch.rollout.get()["parts"][name]["kind"]))
        scratch.to_soak.put(name, name)
    elif not host.follow_up:
        scratch.canary.drop(name)


def note_outage(host: HostContext) -> None:
    host.scratch.out.put({"host": host.name, "domains": host.domain_names}, host.name)


def note_refusal(host: HostContext) -> None:
    """The host is back in service, untouched. It gets one more try, after all others."""
    scratch = host.scratch
    if not scratch.refused.has(host.name):
        scratch.started.drop(host.name)
    scratch.refused.put(host.name, host.name)
    if len(names := scratch.refused.all()) >= host.settings["max_refused_drains"]:
        reason = (
            f"The drain was refused on {count(len(names), 'host')} ({plan_text.names(names)}), which is the limit of "
            "mitigation_max_refused_drains."
        )
        if not host.run.stop_reason():
            host.object_to_job(reason)
        host.run.stop(reason)
