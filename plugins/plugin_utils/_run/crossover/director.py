# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides each turn of a crossover: which hosts move, or how long all serve. It runs once for all hosts."""

import math
import time

from ....module_utils._errors import MitigationError
from ..._model.crossover import PERIODS, Course, Move, Target
from ..._model.records import ArrivedRecord, BootRecord, FailureRecord, of_kind
from .. import plan_text
from ..batches.admission import stop_if_disk_is_full
from ..batches.failures import record_unfinished
from ..context import HostContext, TaskResult
from ..remote import step_timeout
from ..rollout.progress import work_now
from ..rollout.waves import Waves
from . import timing
from .homeward import TRIES, Homeward, is_lost
from .sequence import FEWEST_ON_A_SIDE, CrossoverSequence, are_enough, is_complete, window_name
from .watching import Watch


def begin(first: HostContext) -> TaskResult:
    """Lets all hosts be locked, and gives enough turns for the worst case."""
    hosts, scratch = first.batch(), first.scratch
    course: Course = {
        "measured": len(PERIODS) if is_complete(first.everyone()) else 0,
        "window": None,
        "move": None,
        "since": {},
        "tries": {},
        "culprit": None,
        "boot_seconds": None,
        "leaving": [],
    }
    scratch.course.put(course)
    scratch.admitted.put({host.name: work_now(host) for host in hosts})
    scratch.waiting_seconds.put(timing.waiting_seconds(hosts, "home"))
    ticks = math.ceil(timing.period_seconds(first) / timing.TICK_SECONDS) + 2
    # In each period a host may take a turn to move, one to have its figures read, and one to drop out.
    turns = len(PERIODS) * (3 * len(hosts) + ticks) + _turns_home(len(hosts)) + 1
    return {"turns": list(range(turns, 0, -1)), "timeout": step_timeout(hosts)}


def _turns_home(hosts: int) -> int:
    return TRIES * hosts + 2


def direct(first: HostContext, turns_left: int | str) -> TaskResult:
    """Whatever goes wrong here stops the crossover, and the next turn sends the hosts home."""
    scratch = first.scratch
    if scratch.is_directing.has():
        first.run.stop("A step of the controller did not run to its end. Ansible's output says why.")
    scratch.is_directing.put(True)
    director = _Director(first)
    if int(turns_left) <= _turns_home(len(first.batch())) and not director.is_ending():
        first.run.stop("The periods took longer than their length, so Prometheus's clock may be slow.")
    result = director.next_turn()
    scratch.course.put(director.course)
    scratch.is_directing.drop()
    return result


def watch(first: HostContext) -> None:
    """Before each boot of a move, so that a host on its way into a trial turns round if another's guard trips."""
    director = _Director(first)
    director.stop_unless_guards_hold()
    first.scratch.course.put(director.course)


class _Director:
    def __init__(self, first: HostContext) -> None:
        self.first, self.run, self.course = first, first.run, first.scratch.course.get()
        self.everyone = [HostContext(first.ansible, first.scratch, name) for name in first.scratch.together.get()]
        in_play = {host.name for host in first.batch()}
        held = [host for host in self.everyone if first.scratch.held.has(host.name)]
        self.held = [host for host in held if host.name in in_play]
        for host in held:
            if host.name not in in_play:
                self.run.stop(f"Ansible has dropped {host.name} from the play.")
        self.waves = Waves(first.scratch).once_back({host.name for host in self.held})
        self.homeward = Homeward(self.everyone, self.held, self.course, self.waves)

    def is_ending(self) -> bool:
        return self.course["measured"] == len(PERIODS) or bool(self.run.stop_reason())

    def stop_unless_guards_hold(self) -> None:
        try:
            if not self.is_ending():
                Watch(self.held, self.course).check_guards()
        except MitigationError as error:
            self.run.stop(str(error))

    def next_turn(self) -> TaskResult:
        course = self.course
        if not self.held:
            return {"done": True}
        self._end_move()
        try:
            for host in self.held:
                record_unfinished(host)
            if not self.is_ending():
                course["move"] = self._go_on()
        except MitigationError as error:
            self.run.stop(str(error))
        if self.is_ending():
            course["move"] = self._homeward(self.held)
        course["leaving"] = [host.name for host in self.held if self._may_leave(host)]
        return self._turn(course["move"])

    def _homeward(self, hosts: list[HostContext]) -> Move | None:
        return _move_of("home", batch) if (batch := self.homeward.take_batch(hosts)) else None

    def _may_leave(self, host: HostContext) -> bool:
        """In the end also a host that could not be brought home, which its return timer sees to."""
        if not (move := self.course["move"]) and self.is_ending():
            return True
        is_done = self.is_ending() or bool(host.history.failures)
        return is_done and not (self.homeward.needs_moving(host) or (move and host.name in move["hosts"]))

    def _turn(self, move: Move | None) -> TaskResult:
        self.first.scratch.waiting_seconds.put(timing.waiting_seconds(self.held, move["target"] if move else None))
        # One more boot for the way back from the last. A reset, and going back after it.
        spare = 3 if any(host.settings["reset_tasks"] for host in self.held) else 1
        is_quiet = not (move or self.course["leaving"])
        return {
            "done": False,
            "turns": list(range(1, move["boots"] + spare + 1)) if move else [],
            "hook_is_due": str(self.first.scratch.hook_is_due.path()),
            "timeout": timing.CHECK_IN_SECONDS if is_quiet else step_timeout(self.held),
            "check_in_timeout": timing.CHECK_IN_SECONDS,
        }

    def _end_move(self) -> None:
        course = self.course
        if move := course["move"]:
            course["boot_seconds"] = max(course["boot_seconds"] or 0, (time.time() - move["began"]) / move["boots"])
            timing.assign_slots(self.everyone, self.waves, course["boot_seconds"] or 0)
            for name in move["hosts"]:
                course["since"].pop(name, None)
        course["move"] = None
        self.first.scratch.course.put(course)

    def _go_on(self) -> Move | None:
        """The next move, if hosts have one to make. Otherwise this has waited, or the last period is measured."""
        stop_if_disk_is_full(self.first)
        active = self._still_active(self.course["measured"])
        watching, window = Watch(active, self.course), self.course["window"]
        if window and window["is_over"]:
            if not watching.read(window, PERIODS[self.course["measured"]]):
                watching.check_guards()
                return None
            active = self._still_active(self.course["measured"] + 1)
            self.course["window"] = None
            self.course["measured"] += 1
        if self.is_ending():
            return None
        period = PERIODS[self.course["measured"]]
        waiting = [host for host in active if not self._has_reached(host, period)]
        self._require_time(active, waiting)
        # Those that an earlier attempt has drained count against every limit until they are back.
        out = [host for host in waiting if "drained" in host.history.left]
        if not out:
            watching.wait_for_guards()
        if dropouts := self._homeward([host for host in self.held if host not in active]):
            return dropouts
        if waiting:
            self.first.scratch.expected_end.put(time.time() + self._seconds_left(active, waiting))
            return self._move(period, out or sorted(waiting, key=lambda host: "in_trial" not in self._found(host)))
        self._serve(watching, period)
        return None

    def _found(self, host: HostContext) -> list[str]:
        """What an earlier attempt had left, for a host that has not moved since."""
        return [] if of_kind(host.history.of_attempt, ArrivedRecord) else list(host.history.left)

    def _still_active(self, measured: int) -> list[HostContext]:
        """Raises unless the crossover can go on without the others."""
        for host in self.everyone:
            if host.history.failures and not _is_harmless(host, host.history.failures):
                raise MitigationError(f"{host.name} failed: {host.history.failures[0]['reason']}")
        active = [host for host in self.held if not host.history.failures]
        active = [host for host in active if all(map(CrossoverSequence(host).has_figures, PERIODS[:measured]))]
        if not are_enough(active):
            gone = plan_text.names([host.name for host in self.everyone if host not in active])
            raise MitigationError(f"Without {gone}, fewer than {FEWEST_ON_A_SIDE} hosts would serve on each profile.")
        return active

    def _has_reached(self, host: HostContext, period: int) -> bool:
        windows = [boot.get("window") for boot in host.history.all(BootRecord)]
        return window_name(self.run.attempt, period) in windows

    def _require_time(self, active: list[HostContext], waiting: list[HostContext]) -> None:
        """Better to go home now than to keep hosts in their trials for a period that cannot count."""
        if self.run.deadline is None:
            return
        seconds = self._seconds_left(active, waiting)
        if time.time() + seconds >= self.run.deadline:
            raise MitigationError(f"It needs another {plan_text.duration(seconds)}, which is past the deadline.")

    def _seconds_left(self, active: list[HostContext], waiting: list[HostContext]) -> float:
        course, window = self.course, self.course["window"]
        boot = course["boot_seconds"] or timing.assumed_boot_seconds(active)
        targets: list[Target] = [*PERIODS[course["measured"] :], "home"]
        seconds = timing.round_seconds(waiting, targets[0], self.waves, boot)
        seconds += sum(timing.round_seconds(active, target, self.waves, boot) for target in targets[1:])
        seconds += (len(PERIODS) - course["measured"] - bool(window)) * timing.period_seconds(self.first)
        return seconds + (window["end"] - Watch(active, course).now() if window else 0)

    def _move(self, period: Target, waiting: list[HostContext]) -> Move:
        for host in waiting:
            if full := self.waves.full_domains(host.domain_names):
                raise MitigationError(f"The failure domain {full[0]} of {host.name} can spare no host.")
        return _move_of(period, timing.batches(waiting, self.waves.room, self.waves.rollout["at_once"])[0])

    def _serve(self, watching: Watch, period: int) -> None:
        if window := self.course["window"]:
            window["is_over"] = watching.wait_for_end(window, period)
            return
        # The wait begins only after a check-in, which shortens the return timers to what a quiet turn needs.
        start = watching.now() + self.first.settings["warm_up_seconds"]
        self.course["window"] = {"start": start, "end": start + self.first.settings["period_seconds"], "is_over": False}


def _move_of(target: Target, hosts: list[HostContext]) -> Move:
    boots = max(len(CrossoverSequence(host).boots_to(target)) for host in hosts)
    return {"target": target, "hosts": [host.name for host in hosts], "boots": boots, "began": time.time()}


def _is_harmless(host: HostContext, failures: list[FailureRecord]) -> bool:
    """Whether the host has merely dropped out: it serves on its default entry, and no trial is to blame."""
    causes = all(one["hook"] == "drain" or one["error_kind"] in ("Refusal", "RebootedUnasked") for one in failures)
    return causes and not (is_lost(host) or set(host.history.left) - {"locked"})
