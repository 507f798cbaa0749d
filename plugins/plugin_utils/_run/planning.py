# SPDX-License-Identifier: GPL-3.0-or-later
"""Checking each host, showing the plan, and saying which hosts go on to be worked on, in which wave."""

from .._report.wording import PLANNED_ONLY
from . import survey
from .batches import hooks
from .bridge import awx
from .context import HostContext, TaskResult
from .playbooks.registry import behaviour_of, rebooting_behaviour_of
from .rollout import ticket
from .rollout.arranging import arrange


def check_host(host: HostContext) -> TaskResult | None:
    result = behaviour_of(host).check_host(host)
    host.scratch.checked.put(True, host.name)
    return (result or {}) | hooks.begin_check(host)


def announce(first: HostContext) -> TaskResult:
    """Once for all hosts."""
    hosts, behaviour = first.everyone(), rebooting_behaviour_of(first)
    survey.give_up_on_unchecked(hosts)
    how_to_go_on, result = behaviour.announce(hosts)
    planned = [host for host in hosts if not host.history.closed]
    working = [host for host in planned if behaviour.may_work(host)]
    # Those that are out of service already come back before another goes.
    working.sort(key=lambda host: "drained" not in host.history.left)
    returning = [host for host in hosts if behaviour.may_work(host) and _is_to_return(host)]
    for host in returning:
        host.scratch.follow_up.put("return", host.name)
    arrange(hosts, returning + working or planned)
    behaviour.arranged(hosts)
    if returning or working:
        first.scratch.is_rolling.put(True)
    for host in planned:
        if not (behaviour.may_work(host) or host.history.begun):
            consent = " and ".join(behaviour.consents(host))
            behaviour.pass_over(host, f"{PLANNED_ONLY}: nothing is changed without {consent}, or in check mode.")
    if first.ansible.check_mode and not awx.is_awx(first.ansible.variables):
        how_to_go_on = how_to_go_on.replace("the same command with", "the same command without --check, and with")
    advice = f"Nothing was changed. To go on, {how_to_go_on}" if planned and not working else None
    if advice:
        first.scratch.advice.put(advice)
    plan = ticket.write_plan(hosts, advice)
    if first.scratch.is_rolling.has():
        first.ansible.say(plan)
    else:
        first.scratch.preview.put(plan)
    return result


def leave_notes(host: HostContext) -> TaskResult:
    return {"changed": behaviour_of(host).leave_notes(host)}


def _is_to_return(host: HostContext) -> bool:
    """A host that this run has no work for, but that an earlier one did not fully give back."""
    if not (host.history.closed and host.scratch.survey.has(host.name)) or host.history.has_failed:
        return False
    runs = host.survey["runs"]
    has_leftovers = bool(host.history.left or (runs["stray_files"] and not runs["lock"]))
    return host.reach == "boot" and not runs["in_trial"] and has_leftovers
