# SPDX-License-Identifier: GPL-3.0-or-later
"""Giving a host back: into service if it is fit for that, and out of the run's hands in any case."""

from ....module_utils._errors import MitigationError
from ....module_utils._trial import steps
from ..._model.left import in_words
from ..._model.records import (
    FailureRecord,
    Left,
    OutcomeRecord,
    PassedRecord,
    Record,
    ReleasedRecord,
    ResetRecord,
    StateRecord,
    Status,
    of_kind,
)
from ..context import HostContext, NeverCameBack, TaskResult, failure_status
from ..playbooks.registry import rebooting_behaviour_of, sequence_of
from ..remote import Remote
from ..rollout import progress
from . import hooks, progress_lines
from .failures import while_held
from .sequence import BootSequence


@while_held
def check_home(host: HostContext) -> TaskResult | None:
    """Return to service only a host that never left its default entry, or is verified and healthy on it."""
    sequence = sequence_of(host)
    if "drained" not in host.history.left or not sequence.is_home() or sequence.failed_since_arriving():
        return None
    hooks.require_undrainers(host)
    # It may have waited hours for the rest of its batch.
    Remote(host, patience=host.settings["reboot_timeout"]).call(steps.check_in, in_boot=sequence.home_boot_id())
    return hooks.hand_out(host, "undrain")


@while_held
def release(host: HostContext) -> TaskResult:
    """Clean the host up, and record how its part ended."""
    history, sequence = host.history, sequence_of(host)
    home, healthy = sequence.is_home(), not sequence.failed_since_arriving()
    failure = " ".join(dict.fromkeys(_reason(sequence, one) for one in history.failures))
    refused = sequence.may_be_passed_over and _was_only_refused_a_drain(host, sequence)
    outcome = history.stamped(_passed_over(host, failure) if refused else _outcome(host, sequence, failure))
    finished = sequence.is_finished() and not (failure or host.follow_up)
    released: ReleasedRecord = {"kind": "released", "finished": finished, "left": []}
    released = history.stamped(released)
    released["left"], trouble = _unlock(host, [released, outcome] if home and host.run.keeps_journal else [])
    if home and (trouble or "in_trial" in released["left"]):
        cause = trouble or MitigationError("The host is in a trial boot again.")
        reason = f"{failure} Cleaning up failed, so run mitigation_restore.yml: {cause}".strip()
        outcome |= {"status": failure_status(cause), "reason": reason, "restored": False, "refused": False}
        released["finished"] = False
    elif refused and released["left"]:
        outcome["status"] = "failed"
    elif refused:
        released["passed_over"] = True
    # In this order, since a finished host is never looked at again.
    history.keep([outcome, released])
    host.scratch.held.drop(host.name)
    _end(host, is_safe=healthy and outcome["restored"] is not False)
    if released.get("passed_over"):
        progress.note_refusal(host)
    progress_lines.say_result(sequence)
    return {"changed": host.reach != "nothing"}


def _was_only_refused_a_drain(host: HostContext, sequence: BootSequence) -> bool:
    is_refused = [_is_refused_drain(host, failure) for failure in host.history.failures] == [True]
    return is_refused and sequence.is_home() and not (host.follow_up or sequence.left_default())


def _is_refused_drain(host: HostContext, failure: FailureRecord) -> bool:
    """So is one that passes and leaves tenants behind. A host that stops answering in it has a fault of its own."""
    if failure["error_kind"] == "Occupied":
        return hooks.may_move_tenants(host.settings)
    return (failure["hook"], failure["status"]) == ("drain", "failed")


def _passed_over(host: HostContext, failure: str) -> OutcomeRecord:
    reason = f"Passed over, since its drain was refused. {failure}"
    rebooting_behaviour_of(host).pass_over(host, reason)
    return {"kind": "outcome", "status": "skipped", "reason": reason, "restored": None}


def _reason(sequence: BootSequence, failure: FailureRecord) -> str:
    if failure["error_kind"] != NeverCameBack.__name__ or not sequence.is_home():
        return failure["reason"]
    when = "after the reset hook" if of_kind(sequence.history.of_attempt, ResetRecord) else "only later"
    boot = next(boot for boot in sequence.boots() if failure in boot.sequel)
    return f"The host did not answer in time after a reboot ({boot.asked['description']}). It came back {when}."


def _outcome(host: HostContext, sequence: BootSequence, failure: str) -> OutcomeRecord:
    failures, home = host.history.failures, sequence.is_home()
    status, reason = sequence.conclude(failure or None)
    if host.follow_up == "return" and not failure:
        # Why the host had no part in the run still stands.
        earlier = host.history.latest(OutcomeRecord)
        reason = f"{earlier['reason'] or ''} What an earlier run had left undone is now done.".strip()
        return earlier | {"reason": reason}
    if [one["error_kind"] for one in failures] in (["Refusal"], ["Occupied"]) and not sequence.left_default():
        status = rebooting_behaviour_of(host).refused_status
    elif failures:
        status = "failed" if home else failures[-1]["status"]
    # None says that it never left.
    restored = home if not home or sequence.is_away() or sequence.arrived_home() else None
    return {
        "kind": "outcome",
        "status": status,
        "reason": failure or reason,
        "restored": restored,
        "refused": status == "skipped",
    }


def _unlock(host: HostContext, closing: list[Record]) -> tuple[list[Left], MitigationError | None]:
    """The state that the host is left in, and what went wrong."""
    history = host.history
    if sequence_of(host).lost_lock():
        return [state for state in history.left if state != "locked"], None
    undrained = any(one["hook"] == "undrain" for one in of_kind(history.since(StateRecord), PassedRecord))
    is_lost = any(failure["status"] == "unreachable" for failure in history.failures[-1:])
    try:
        remote = Remote(host, patience=0 if is_lost else host.settings["reboot_timeout"])
        answer = remote.call(steps.release, in_service=undrained, closing_records=closing)
    except MitigationError as error:
        return history.left, error
    for repair in answer["repairs"]:
        host.say(repair)
    return answer["left"], MitigationError(" ".join(answer["problems"])) if answer["problems"] else None


def close_unclaimed(host: HostContext, status: Status, reason: str) -> None:
    """End the part of a host that could not be locked."""
    earlier = [failure["reason"] for failure in host.history.failures]
    host.history.close(status, " ".join([*earlier, reason]), False if "in_trial" in host.history.left else None)
    _end(host, is_safe=True)
    progress_lines.say_result(sequence_of(host))


def _end(host: HostContext, is_safe: bool) -> None:
    if left := host.history.left:
        host.run.stop(f"{host.name} is left {in_words(left)}.")
    elif not is_safe:
        host.run.stop(f"{host.name} is not back in service on its default entry.")
    elif host.history.has_failed:
        rebooting_behaviour_of(host).after_failure(host)
    progress.note_end(host)
