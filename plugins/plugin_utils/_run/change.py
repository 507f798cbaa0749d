# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's way to a new default line: try it once, adopt it, and go back to the old one if anything fails."""

from __future__ import annotations

from typing import Any

from ...module_utils._errors import MitigationError
from ...module_utils._kernel.verify import failures, verify
from .._policy.changes import unmet
from .._records import Record
from . import survey
from .boot import HOME, Boot, Route, proof_boot
from .experiment_plan import explain
from .step import Result, Step

# After these the host is as it was.
_HARMLESS = ("Refusal", "RebootedUnasked")


class Change(Route):
    @property
    def intent(self) -> Record:
        return self.history.last("intent")

    def interrupts_service(self) -> bool:
        return bool(self.intent["reboot"] and not self.intent["staged"])

    def remaining(self) -> list[Boot]:
        intent = self.intent
        adopting = "making the new line the default" if intent["write"] else "keeping the default line"
        change = self._change(intent["after"], intent["memory"], intent["before"])
        boots = {
            "proof": proof_boot(intent["before"], None),
            "candidate": Boot("candidate", "trying the new line", intent["after"]),
            "adopt": Boot("adopt", adopting, reboot=self.interrupts_service(), change=change),
        }
        return [boots[purpose] for purpose in intent["purposes"] if not self.asked_for(purpose)]

    def way_back(self) -> Boot | None:
        if self.tried_way_back():
            return None
        if not self._written():
            return super().way_back()
        intent = self.intent
        change = self._change(intent["before"], intent["old_memory"], None)
        reboot = self.left_default() and intent["write"]
        return Boot(HOME.purpose, "going back to the old line", reboot=reboot, change=change)

    def _written(self) -> bool:
        """Whether the host may have taken the new line, or our memory of it."""
        records = self.history.since("asked")
        refused = not any(record["kind"] == "armed" for record in records) and any(
            record.get("error_kind") in _HARMLESS for record in records
        )
        return self.asked_for("adopt") and not refused

    def _change(self, line: str, memory: dict[str, Any], expected: str | None) -> dict[str, Any]:
        run, verb = self.step.run, "set" if expected else "set back"
        return {
            "line": line if self.intent["write"] else None,
            "expected": expected,
            "memory": memory,
            "message": f"{run.playbook}: default kernel command line {verb} to '{line}'"
            + (f" from '{expected}'" if expected else "")
            + f" by run {run.id} ({run.owner})",
        }

    def arrived(self, boot: Boot, answer: Result) -> list[dict[str, Any]]:
        if boot.line is None:
            found = {"facts": answer["facts"], "boot": answer["boot"], "notes": []}
            survey.record_facts(self.step, found)
            survey.judge(self.step, found)
        if boot.purpose in ("candidate", "adopt") and (problems := self._problems(answer["facts"])):
            raise MitigationError(" ".join(problems))
        return []

    def _problems(self, facts: dict[str, Any]) -> list[str]:
        step = self.step
        # A rollback restores what was there, whether or not that ever worked.
        if not step.settings["policy"]:
            return []
        before = survey.surveyed(step)["facts"]
        problems = [explain(check) for check in failures(verify(self.intent["add"], facts, step.catalogue))]
        return problems + unmet(
            step.settings["policy"], step.host, step.groups, before, facts, step.catalogue, step.today
        )

    def conclude(self, failure: str | None, home: bool) -> tuple[str, str | None]:
        intent = self.intent
        if failure:
            record_change(self.step, "reverted" if home else "unknown", failure)
            return "failed", failure
        record_change(self.step, "staged" if intent["staged"] else "applied")
        if not self.interrupts_service():
            self._look_again()
        return "audited", "The new line takes effect at the next reboot." if intent["staged"] else None

    def _look_again(self) -> None:
        """No boot has shown the result, so read it back."""
        try:
            found = self.step.call("survey_info", **self.step.boot_options())
        except MitigationError as error:
            self.step.ansible.warn(f"{self.step.host} could not be read again after its change: {error}")
            return
        survey.record_facts(self.step, found)
        survey.judge(self.step, found)


def record_change(step: Step, result: str, reason: str | None = None) -> None:
    intent = step.history.last("intent")
    lines = {side: intent[side] for side in ("before", "after")}
    step.history.add(
        "change", action=step.run.playbook, result=result, reason=reason or " ".join(intent["reasons"]), **lines
    )
