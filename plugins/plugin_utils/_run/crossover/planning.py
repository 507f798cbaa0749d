# SPDX-License-Identifier: GPL-3.0-or-later
"""What a crossover needs before it may start, the order of its hosts, and its plan in words."""

import itertools
import time
from collections import Counter

from ....module_utils._errors import MitigationError
from ..._model.crossover import PERIODS, Target
from ..._model.records import OutcomeRecord
from ..._report.wording import count
from .. import plan_text
from ..batches.boot_method import starting_point
from ..context import HostContext
from ..measuring.benchmarks import source_of
from ..measuring.drafts import exposes
from ..plan_text import duration, names
from ..rollout.waves import Waves
from . import timing
from .sequence import FEWEST_ON_A_SIDE, CrossoverSequence, are_enough, is_complete, is_control, sides

MOST_HOSTS = 20


def in_order(hosts: list[HostContext]) -> list[HostContext]:
    """The halves move alternately, so that neither has been up for longer when a period begins."""
    return [host for pair in itertools.zip_longest(*sides(hosts).values()) for host in pair if host]


def check(hosts: list[HostContext], planned: list[HostContext]) -> None:
    """Hosts that an earlier attempt has left must get home whatever is wrong, so the director then finds it."""
    if is_complete(hosts) or any(host.history.begun and host.history.left for host in planned):
        return
    cohorts = Counter(host.history.plan["cohort"] for host in planned)
    if len(cohorts) > 1:
        raise MitigationError(
            f"A crossover compares like hosts, and these are of {len(cohorts)} cohorts: "
            + "; ".join(f"{name} ({count(size, 'host')})" for name, size in cohorts.most_common(5))
            + ". Choose one with --limit, or say what makes hosts alike with mitigation_cohort_by."
        )
    if len(planned) > MOST_HOSTS:
        raise MitigationError(
            f"A crossover takes at most {MOST_HOSTS} hosts, not {len(planned):,}. Add -e mitigation_sample=10."
        )
    if not are_enough(planned):
        closed = [host for host in hosts if host.history.closed]
        reasons = plan_text.grouped((host.name, str(host.history.latest(OutcomeRecord)["reason"])) for host in closed)
        need = f"A crossover needs {2 * FEWEST_ON_A_SIDE} like hosts, {FEWEST_ON_A_SIDE} on each profile at a time"
        raise MitigationError(" ".join([*map(str.strip, reasons), f"{need}, and has {len(planned)}."]))
    for host in planned:
        if starting_point(host)["default_kernel"] != host.history.plan["kernel"]:
            raise MitigationError(
                f"{host.name} has got another kernel since run {host.run.id} began. Reboot the hosts into it, and "
                "start a new run in another mitigation_output_dir."
            )
        source_of(host).check(host.name)


def describe(planned: list[HostContext], waves: Waves) -> list[str]:
    first, boot = planned[0], timing.assumed_boot_seconds(planned)
    warm_up, window = first.settings["warm_up_seconds"], first.settings["period_seconds"]
    targets: list[Target] = [*PERIODS, "home"]
    rounds = [timing.round_seconds(planned, target, waves, boot) for target in targets]
    slowest = [timing.round_seconds(planned, target, waves, boot, timing.GRACE_SECONDS) for target in targets]
    total = sum(rounds) + len(PERIODS) * timing.period_seconds(first)
    reboots = sum(len(CrossoverSequence(host).boots_to(period)) for host in planned for period in PERIODS)
    reboots += sum(not CrossoverSequence(host).ends_at_home() for host in planned)
    lines = [
        f"  Order:      {', then '.join(half[0].history.plan['schedule'])} on {names([host.name for host in half])}"
        for half in sides(planned).values()
    ]
    lines += [
        f"  Periods:    {len(PERIODS)} of {_exactly(window)} in service, each after {_exactly(warm_up)} of warming up",
        f"  Moves:      drain, reboot, verify and undrain, {count(waves.rollout['at_once'], 'host')} at a time",
        f"  Time:       an estimated {duration(total)} without the hooks: {count(reboots, 'reboot')} at "
        f"{duration(boot)} each (mitigation_reboot_seconds), and the periods",
        *_exposure(planned, slowest),
    ]
    if first.run.deadline is not None and time.time() + total >= first.run.deadline:
        lines.append("  Deadline:   that is too long, so no host will start. Move mitigation_deadline.")
    return lines


def _exactly(seconds: int) -> str:
    return f"{seconds:,} s" if seconds % 60 else duration(seconds)


def _exposure(planned: list[HostContext], rounds: list[float]) -> list[str]:
    first, plan = planned[0], planned[0].history.plan
    trials = [name for name in plan["profiles"] if not is_control(plan, name)]
    if not trials:
        return []
    weaker = [
        name
        for name in trials
        if exposes(plan["default_line"], plan["kernel"], plan["profiles"][name], first.catalogue)
    ]
    period = timing.period_seconds(first)
    # From the start of the round before a period to the end of the one after it.
    spans = [before + period + after for before, after in itertools.pairwise(rounds)]
    longest = sum(rounds) + len(PERIODS) * period if len(weaker or trials) > 1 else max(spans)
    slot = first.scratch.return_slot.get(first.name)
    silence = timing.waiting_seconds(planned, "home") + max(host.settings["return_seconds"] for host in planned)
    how = f"{' and '.join(weaker)}, which may protect less," if weaker else "a trial boot"
    untimed = [host.name for host in planned if not host.survey["runs"]["systemd"]]
    return [
        f"  Exposure:   a host serves real traffic on {how} for at most {duration(longest)} at that pace, "
        f"if every guard takes its full {duration(timing.GRACE_SECONDS)} to be judged",
        f"  Left alone: if the controller dies, return timers end the trials within {duration(silence + slot['cycle'])}"
        " more, in turn but with no drain"
        + (f". On {names(untimed)} nothing does: there is no systemd" if untimed else ""),
    ]
