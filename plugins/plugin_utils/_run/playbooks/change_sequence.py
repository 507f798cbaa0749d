# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's way to a new default kernel command line: try it once, adopt it, and go back if anything fails."""

from ....module_utils._errors import MitigationError
from ....module_utils._kernel.verify import failures, verify
from ....module_utils._trial.self_reset import for_keeping
from ..._model.calls import Arrival
from ..._model.facts import Facts
from ..._model.records import AskedBoot, ChangeResult, DefaultChange, Keeping, Purpose, Status
from ..._model.settings import BootMethod
from ..._policy.enforce.activation import in_vain
from ..._policy.enforce.change import unmet
from ..._policy.tokens import difference
from .. import survey
from ..batches.boot_history import BootHistory
from ..batches.sequence import BootSequence, Job, proof_boot, require_working_units
from ..changing import kinds
from ..context import HostContext
from ..measuring.drafts import explain


class ChangeSequence(BootSequence):
    def __init__(self, host: HostContext, is_new_line: bool) -> None:
        super().__init__(host)
        self.is_new_line = is_new_line
        self.intent = host.history.intent

    def interrupts_service(self) -> bool:
        return kinds.needs_reboot(self.intent)

    def judges_units(self) -> bool:
        return self.is_new_line and self.interrupts_service()

    def default_line(self) -> str:
        return self.intent["before"]

    def boot_method(self) -> BootMethod:
        return self.intent.get("boot_method") or "loader"

    def remaining(self) -> list[AskedBoot]:
        intent = self.intent
        adopting = "making the change permanent" if intent["write"] else "keeping the default entry"
        keep: Keeping = {"line": intent["after"], "panic_settings": self.host.survey["runs"]["panic_settings"]}
        boots: list[AskedBoot] = [
            proof_boot(intent["before"], None),
            {"purpose": "candidate", "description": "trying the change", "line": intent["after"]},
            {
                "purpose": "adopt",
                "description": adopting,
                "change": self._change(undoing=False),
                "reboot": self.interrupts_service(),
                "spare_tenants": True,
                "keep": keep if self._keeps_trial() else None,
            },
        ]
        wanted = kinds.purposes(intent, after_canary=kinds.has_passed(self.host))
        return [boot for boot in boots if boot["purpose"] in wanted and not self.asked_for(boot["purpose"])]

    def _keeps_trial(self) -> bool:
        return kinds.keeps_trial(self.intent, after_canary=kinds.has_passed(self.host))

    def self_reset_tokens(self) -> list[str]:
        tokens = super().self_reset_tokens()
        return for_keeping(self.intent["after"], tokens) if self._keeps_trial() else tokens

    def known_units(self) -> list[str]:
        return sorted({*super().known_units(), *kinds.units_upset_by_reboots(self.host)})

    def way_back(self) -> AskedBoot | None:
        if self._writes("adopt") and not self.tried_way_back():
            return self._undoing() | {"reboot": self.left_default() and self.intent["write"]}
        return super().way_back()

    def _undoing(self) -> AskedBoot:
        return {"purpose": "home", "description": "taking the change back", "change": self._change(undoing=True)}

    def _writes(self, purpose: Purpose) -> list[BootHistory]:
        """The changes of the default entry that the host may have made."""
        boots = (boot for boot in self.boots() if boot.asked["purpose"] == purpose and boot.asked.get("change"))
        return [boot for boot in boots if not boot.was_refused()]

    def _change(self, undoing: bool) -> DefaultChange:
        run, intent = self.host.run, self.intent
        old, new = (intent["after"], intent["before"]) if undoing else (intent["before"], intent["after"])
        add, remove = difference(old, new)
        what = f"set back to '{new}'" if undoing else f"set to '{new}' from '{old}'"
        return {
            "old": old,
            "new": new,
            "add": add,
            "remove": remove,
            "write": intent["write"],
            "undoing": undoing,
            "memory": intent["old_memory"] if undoing else intent["memory"],
            # What a rollback needs is written before the enforced line is, and removed after it.
            "remember_first": self.is_new_line != undoing,
            "message": f"{run.playbook}: default kernel command line {what} by run {run.id} ({run.owner})",
        }

    def arrived(self, boot: AskedBoot, arrival: Arrival) -> list[Job]:
        super().arrived(boot, arrival)
        if boot["purpose"] in ("candidate", "adopt") and self.interrupts_service():
            self._require_compliance(arrival["facts"])
            require_working_units(arrival)
        return []

    def _require_compliance(self, facts: Facts) -> None:
        host = self.host
        if host.policy:
            problems = [explain(check) for check in failures(verify(self.intent["add"], facts, host.catalogue))]
            problems += unmet(host.policy, host.survey["facts"], facts)
            if activates := self.intent.get("activates"):
                problems += in_vain(host.policy, host.survey["facts"], facts, activates)
            if problems:
                raise MitigationError(" ".join(problems))

    def is_kept(self) -> bool:
        return any(boot.asked.get("keep") and not boot.may_have_rebooted() for boot in self._writes("adopt"))

    def conclude(self, failure: str | None) -> tuple[Status, str | None]:
        kept = " ".join([*self.intent["reasons"], "The host goes on running its trial."]) if self.is_kept() else None
        record_change(self.host, self._result(), failure or kept)
        if not (failure or self.interrupts_service()):
            self._look_again()
        return "audited", "The change takes effect at the next reboot." if self.intent["staged"] else None

    def _result(self) -> ChangeResult:
        adopted, undone = self._writes("adopt"), self._writes("home")
        if adopted and not undone:
            return ("staged" if self.intent["staged"] else "applied") if adopted[-1].answer else "unknown"
        if not self.is_home() or (undone and not undone[-1].answer):
            return "unknown"
        # A kernel or microcode that a reboot has started is not taken back.
        return "unchanged" if self.intent.get("activates") and not self.intent["write"] else "reverted"

    def _look_again(self) -> None:
        """No boot has shown the result, so read it back."""
        try:
            found = survey.read_host(self.host)
        except MitigationError as error:
            self.host.ansible.warn(f"{self.host.name} could not be read again after its change: {error}")
            return
        survey.record_facts(self.host, found["facts"], found["boot"], found["notes"])
        survey.judge(self.host, found["facts"], found["boot"])


class ReversalSequence(ChangeSequence):
    """The way back for a canary that has failed in service."""

    def remaining(self) -> list[AskedBoot]:
        return []

    def way_back(self) -> AskedBoot | None:
        still_serving = any(failure["hook"] == "drain" for failure in self.history.failures)
        if self.tried_way_back() or still_serving:
            return None
        return self._undoing() | {"reboot": self.intent["write"], "spare_tenants": True}


def record_change(host: HostContext, result: ChangeResult, reason: str | None = None) -> None:
    intent = host.history.intent
    host.history.add(
        {
            "kind": "change",
            "action": host.run.playbook,
            "before": intent["before"],
            "after": intent["after"],
            "result": result,
            "reason": reason or " ".join(intent["reasons"]),
        }
    )
