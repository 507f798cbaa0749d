# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps that the task files put in order. Each takes its host, and the task's other arguments by name."""

from collections.abc import Callable

from ...module_utils._errors import MitigationError
from . import finish, inputs, planning, start
from .batches import admission, hooks, joined, reboots, release, soak
from .bridge import awx_window, awx_words
from .context import HostContext, TaskResult
from .crossover import director, moves
from .measuring import benchmarks, scheduling

STEPS: dict[str, Callable[..., TaskResult | None]] = {
    "read_inputs": inputs.read_inputs,
    "start": start.start,
    "check_host": planning.check_host,
    "schedule_hosts": scheduling.schedule_hosts,
    "list_tool_hosts": benchmarks.list_tool_hosts,
    "check_tools": benchmarks.check_tools,
    "announce": planning.announce,
    "leave_notes": planning.leave_notes,
    "admit": admission.admit,
    "work": joined.work,
    "turn": joined.turn,
    "claim": admission.claim,
    "pass_hook": hooks.pass_hook,
    "measure": reboots.measure,
    "check_home": release.check_home,
    "release": release.release,
    "begin_crossover": director.begin,
    "direct": director.direct,
    "watch": director.watch,
    "take_part": moves.take_part,
    "check_in": moves.check_in,
    "check_fitness": moves.check_fitness,
    "end_move": moves.end_move,
    "soak": soak.soak,
    "check_canary": soak.check_canary,
    "judge_canary": soak.judge_canary,
    "pass_canaries": soak.pass_canaries,
    "report": finish.report,
    "judge_host": finish.judge_host,
    "judge_run": finish.judge_run,
    "wait_for_window": awx_window.wait_for_window,
}


def take(host: HostContext, step: str, **arguments: object) -> TaskResult:
    try:
        result: TaskResult = {"changed": False} | (STEPS[step](host, **arguments) or {})
    except MitigationError as error:
        result = {"failed": True, "msg": str(error)}
    told = result.keys() & {"msg", "reason", "mitigation_summary"}
    return result | {key: awx_words.reword(result[key], host.ansible.variables) for key in told}
