# SPDX-License-Identifier: GPL-3.0-or-later
"""The plan for a change ticket, and at the end what is left of it. plan.md names every host, and the terminal a few."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterable

from ....module_utils._errors import MitigationError
from ..._model.policy import Policy
from ..._model.records import OutcomeRecord
from ..._report.render.documents import render_plan
from ..._report.wording import count
from .. import folder, plan_text, reserve
from ..bridge import awx
from ..bridge.awx_words import file_lines
from ..context import HostContext
from ..plan_text import duration, names
from ..playbooks.registry import rebooting_behaviour_of
from . import progress
from .estimate import Estimate
from .forecast import Forecast, Stage, forecast
from .waves import Waves, why_waiting

_BATCHES_SHOWN = 8
_NOTHING = ("none", "none are needed")
_USUAL_WINDOW_SECONDS = 4 * 3600
_STAGES: dict[Stage, str] = {"unfinished": "left by an earlier run", "canaries": "canaries", "rest": ""}


def write_plan(hosts: list[HostContext], how_to_go_on: str | None) -> str:
    """Returns the text for the terminal."""
    first, waves = hosts[0], Waves(hosts[0].scratch)
    course = forecast(waves, Estimate(waves.rollout["forks"], {}), waves.parts)
    figures, details = _figures(first, waves, course), first.scratch.plan_details.find() or ""
    together = first.scratch.together.find() or []
    taking_part = {*waves.parts, *together}
    left_out = (host for host in hosts if host.name not in taking_part and host.history.closed)
    passed_over = {host.name: reason for host in left_out if (reason := _reason(host))} | course.blocked
    page = render_plan(
        "plan.md.j2",
        run=first.run,
        digest=first.scratch.digest.find(),
        policies=_policies(hosts),
        command=_command(first),
        figures=figures,
        details=details,
        canaries=first.scratch.canary.all(),
        batches=[(batch.hosts, _STAGES[batch.stage], duration(batch.seconds)) for batch in course.batches],
        together=together,
        passed_over=_by_reason(passed_over.items()),
        how_to_go_on=how_to_go_on,
    )
    _save(first, page, "w")
    if first.scratch.is_rolling.has():
        # The line before has named the run.
        details, lines = details.removeprefix(f"Plan for run {first.run.id}\n"), _in_brief(figures)
    else:
        lines = ["", *(f"{label}: {text}" for label, text in figures.items()), *_batch_lines(course)] if figures else []
    lines += ["", "Held up:", *plan_text.grouped(course.blocked.items())] if course.blocked else []
    return "\n".join([details, *lines]).strip("\n")


def _policies(hosts: list[HostContext]) -> str:
    named = _by_reason((host.name, _title(policy)) for host in hosts if (policy := host.settings["policy"]))
    if [len(those) for those in named.values()] == [len(hosts)]:
        return next(iter(named))
    return "; ".join(f"{policy} for {names(those)}" for policy, those in named.items())


def _title(policy: Policy) -> str:
    return policy["name"] or f"unnamed, with the rules {names([rule['name'] for rule in policy['rules']])}"


def _command(first: HostContext) -> str | None:
    """That carries the plan out. Under AWX a template does."""
    if awx.is_awx(first.ansible.variables):
        return None
    behaviour, words = rebooting_behaviour_of(first), first.ansible.command_line()
    # Of two values for one variable the later counts.
    has_consent = first.settings["stage"] or behaviour.may_work(first)
    wanted = [] if has_consent else behaviour.consents(first)
    wanted += [f"mitigation_digest={digest}"] if (digest := first.scratch.digest.find()) else []
    return shlex.join(words + [word for one in wanted if one not in words for word in ("-e", one)])


def _in_brief(figures: dict[str, str]) -> list[str]:
    """For a run that has its consent. The preview had the rest, and plan.md still has."""
    if not figures:
        return []
    shown = [label for label in ("Failure domains", "Canaries") if figures.get(label, "none") not in _NOTHING]
    whole = "; ".join(figures[label] for label in ("In all", "Time") if label in figures)
    return [f"In all: {whole}", *(f"{label}: {figures[label]}" for label in shown)]


def _reason(host: HostContext) -> str | None:
    return "Finished already." if host.history.finished else host.history.latest(OutcomeRecord)["reason"]


def _by_reason(reasons: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    hosts = defaultdict(list)
    for name, reason in reasons:
        hosts[reason].append(name)
    return hosts


def _figures(first: HostContext, waves: Waves, course: Forecast) -> dict[str, str]:
    if not course.batches:
        return {}
    hosts, widest = course.hosts(), max(len(batch.hosts) for batch in course.batches)
    batches = f"{len(course.batches):,} {'batch' if len(course.batches) == 1 else 'batches'}"
    figures = {"In all": f"{count(len(hosts), 'host')} in {batches}, at most {widest:,} at a time"}
    if not course.seconds:
        return figures | {"Reboots": "none"}
    soak = f", with a soak of {duration(course.soak_seconds)}" if course.soak_seconds else ""
    canaries, forks = first.scratch.canary.all(), waves.rollout["forks"]
    figures |= {
        "Failure domains": _domains(waves, widest),
        "Canaries": f"{names(canaries)}{soak}" if canaries else "none are needed",
        "Reboots": _reboots(waves, course),
        "Host-hours": f"{course.host_seconds / 3600:,.1f}",
        "Time": f"an estimated {duration(course.seconds)}, without the hooks",
    }
    if widest > forks:
        figures["Time"] += f". Ansible reboots only {forks} hosts of a batch at a time: add --forks {widest}"
    # Hosts that an earlier run has left are brought back whatever the time.
    return figures if hosts == course.hosts("unfinished") else figures | {"Windows": _windows(first, course)}


def _reboots(waves: Waves, course: Forecast) -> str:
    if not (each := sorted({seconds for name in course.hosts() for __, seconds in waves.parts[name]["reboots"]})):
        return "none"
    assumed = " to ".join(dict.fromkeys(f"{round(seconds / 60, 2):g}" for seconds in (each[0], each[-1])))
    return f"{course.reboots:,}, at {assumed} min each (mitigation_reboot_seconds)"


def _domains(waves: Waves, widest: int) -> str:
    if limits := waves.rollout["limits"]:
        by_limit = _by_reason((domain, f"{limit:,}") for domain, limit in limits.items())
        return "; ".join(f"{limit} at a time of {names(domains)}" for limit, domains in by_limit.items())
    return f"none, so any {widest:,} hosts may be out together (mitigation_failure_domains)" if widest > 1 else "none"


def _windows(first: HostContext, course: Forecast) -> str:
    deadline = first.run.deadline
    length = _USUAL_WINDOW_SECONDS if deadline is None else deadline - time.time()
    if length <= 0:
        return "the deadline has passed"
    source = "if mitigation_deadline were 4h" if deadline is None else "the time from now to the deadline"
    if windows := course.windows(length):
        return f"{windows:,} of {duration(length)}, {source}"
    longest = max(batch.seconds for batch in course.batches)
    return f"a batch of {duration(longest)} does not fit into {duration(length)}, {source}"


def _batch_lines(course: Forecast) -> list[str]:
    lines = [
        f"  Batch {number}: {names(batch.hosts)}" + (f" ({_STAGES[batch.stage]})" if _STAGES[batch.stage] else "")
        for number, batch in enumerate(course.batches[:_BATCHES_SHOWN], 1)
    ]
    more = len(course.batches) - _BATCHES_SHOWN
    return lines + ([f"  and {more:,} more"] if more > 0 else [])


def last_words(hosts: list[HostContext]) -> list[str]:
    """A preview ends with its plan, and a run that was cut short with what is left."""
    if not (hosts and hosts[0].scratch.rollout.has()):
        return []
    scratch, place = hosts[0].scratch, file_lines(hosts[0], "The plan", folder.PLAN)
    if preview := scratch.preview.find():
        return ["", preview, "", *place, *scratch.advice.all()]
    words = [*scratch.advice.all(), *_left_to_do(hosts)]
    return [*place, *words] if words else []


def _left_to_do(hosts: list[HostContext]) -> list[str]:
    """The hosts that a run has passed over or not come to, which are also added to its plan.md."""
    first, scratch = hosts[0], hosts[0].scratch
    reasons = {name: f"Not started. {reason}" for name, reason in why_waiting(scratch).items()}
    reasons |= {host.name: str(_reason(host)) for host in hosts if scratch.refused.has(host.name)}
    if not reasons:
        return []
    waves = Waves(scratch)
    course = forecast(waves, progress.learn(first, waves), reasons)
    needs = f", {count(course.reboots, 'reboot')}, about {duration(course.seconds)}" if course.reboots else ""
    amount = f"{count(len(reasons), 'host')}{needs}"
    if scratch.objections.find() or any(host.history.has_failed for host in hosts):
        cause = "put right what failed, and "
    else:
        cause = "set the next window's deadline, and " if scratch.is_late.has() else ""
    advice = f"To go on, {cause}{rebooting_behaviour_of(first).how_to_resume(hosts)}"
    try:
        _save(first, render_plan("left.md.j2", amount=amount, left=_by_reason(reasons.items()), advice=advice), "a")
    except MitigationError as error:
        first.ansible.warn(str(error))
    return ["", f"Left to do: {amount}", *plan_text.at_most(plan_text.grouped(reasons.items()), folder.PLAN), advice]


def _save(first: HostContext, text: str, mode: str) -> None:
    def write() -> None:
        with open(first.run.folder / folder.PLAN, mode, encoding="utf-8") as file:
            file.write(text)

    reserve.write_with(first.run.folder, write)
