# SPDX-License-Identifier: GPL-3.0-or-later
"""What a policy says of stored records: the verdict of their time, or that of a policy given now."""

import datetime
from dataclasses import dataclass

from ....module_utils._errors import MitigationError
from ....module_utils._kernel.boot import BootView
from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._kernel.facts import reread
from ....module_utils._kernel.remedy import find_remedy
from ....module_utils._kernel.status import classify, spectre_v2_fields
from ....module_utils._secrets import mask, mask_all
from ..._model.facts import Facts, Kernel, Smt, Vulnerability
from ..._model.policy import Finding, Policy, Verdict
from ..._model.records import BootRecord, FactsRecord
from ..._model.settings import Profile
from ..._policy.evaluate import evaluate
from ..._policy.situation import HostPolicy
from ..._policy.trials import profile_objections

# Release 1.0.0 passed a host that it could not judge, with one of these in a warning.
_BLIND_SPOTS = (
    "No rule of the policy applies",
    "so that was not judged",
    "cannot see its hypervisor's SMT",
    "so it was not applied",
)
_BOOT_UNREAD = "Drift could not be judged in full"


def stored_verdict(record: Verdict) -> Verdict:
    findings, warnings = list(record.get("findings") or ()), list(record.get("warnings") or ())
    blind_spots = [text for text in warnings if any(words in text for words in _BLIND_SPOTS)]
    if record.get("rules") == [] and not blind_spots:
        blind_spots = ["No rule of the policy applies to this host."]
    unread = bool(record.get("boot_unread")) or any(text.startswith(_BOOT_UNREAD) for text in warnings)
    status, passes = record["status"], record["passes"]
    if passes and blind_spots:
        status, passes = "unjudged", False
        findings += map(_unjudged, blind_spots)
        warnings = [text for text in warnings if text not in blind_spots]
    verdict = Verdict(status=status, passes=passes, findings=findings, warnings=warnings, boot_unread=unread, rules=[])
    if expiries := record.get("expiries"):
        verdict["expiries"] = expiries
    return {**verdict, "ids": ids} if (ids := record.get("ids")) else verdict


def _unjudged(reason: str) -> Finding:
    return {"status": "unjudged", "rule": None, "subject": "policy", "reason": reason}


@dataclass(frozen=True)
class Judge:
    """Holds stored records against a policy as of today."""

    policy: Policy
    catalogue: Catalogue
    today: datetime.date

    def verdict(self, host: str, groups: list[str], record: FactsRecord) -> Verdict:
        facts = read_again(record["facts"], {}, self.catalogue)
        try:
            found = evaluate(self._on(host, groups), facts, record.get("boot"))
        except MitigationError as error:
            findings = [_unjudged(mask(str(error)))]
            return Verdict(status="unjudged", passes=False, findings=findings, warnings=[], boot_unread=False, rules=[])
        return stored_verdict(mask_all(found))

    def boot(self, host: str, groups: list[str], default: Facts, boot: BootRecord, profile: Profile) -> BootRecord:
        """With today's objections to running the profile for good, going by what the boot observed."""
        facts = read_again(_during(boot, default), boot["state"], self.catalogue)
        added, removed = profile.get("parameters") or [], profile.get("remove") or []
        try:
            found = profile_objections(self._on(host, groups), facts, added, removed, for_trial=False, observed=True)
        except MitigationError as error:
            found = [str(error)]
        return {**boot, "objections": list(map(mask, found))}

    def _on(self, host: str, groups: list[str]) -> HostPolicy:
        return HostPolicy(self.policy, host, groups, self.catalogue, self.today)


def read_again(facts: Facts, texts: dict[str, str], catalogue: Catalogue) -> Facts:
    """The facts with these status texts in place of their own, and with the states and remedies known today."""
    entries = {
        name: _with_text(name, entry, texts.get(name, "" if texts else entry["text"]))
        for name, entry in facts["vulnerabilities"].items()
    }
    facts = {**facts, "vulnerabilities": entries}
    boot = BootView(facts, catalogue)
    for name, entry in entries.items():
        entry["remedy"] = find_remedy(name, boot)
    return reread(facts, catalogue)


def _with_text(name: str, entry: Vulnerability, text: str) -> Vulnerability:
    # Some holes depend on more than the text, so one that was found on the host stays.
    if text == entry["text"]:
        return entry.copy()
    state, hole = classify(name, text)
    entry = {**entry, "state": state, "text": text, "hole": hole}
    return {**entry, "fields": spectre_v2_fields(text)} if name == "spectre_v2" else entry


def _during(boot: BootRecord, default: Facts) -> Facts:
    """A boot record holds only what can differ from the default boot."""
    switches = {"on": True, "off": False}
    state, condition = boot["state"], boot.get("condition")
    release = (condition and condition.get("kernel")) or default["kernel"]["release"]
    running = (condition and condition.get("microcode")) or default["microcode"]["running"]
    kernel = Kernel(release=release, cmdline=boot["cmdline"], pti=switches.get(state["pti"]), log=[])
    active = switches.get(state["smt"])
    smt = default["smt"] if active == default["smt"]["active"] else Smt(active=active, control=state["smt"])
    return {**default, "kernel": kernel, "smt": smt, "microcode": {**default["microcode"], "running": running}}
