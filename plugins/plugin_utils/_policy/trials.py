# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the policy lets a host run an experiment's profile."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from ...module_utils._cmdline import name_of
from ...module_utils._kernel.catalogue import Catalogue
from .findings import Finding, Situation
from .judge import judge
from .scope import Facts, Policy, exceptions_in_force, matching_rules
from .tokens import provides


def profile_objections(
    policy: Policy,
    host: str,
    groups: Sequence[str],
    facts: Facts,
    parameters: Sequence[str],
    catalogue: Catalogue,
    today: datetime.date | str,
    for_trial: bool,
    observed: bool,
    removed: Sequence[str] = (),
) -> list[str]:
    """Why the policy forbids the profile; `observed` says that the facts are of the profile's own boot.

    `removed` holds the names or tokens that the profile takes off the default line. A trial answers only for what
    it sets and removes. To be run permanently, the whole line must do. Neither answers for what no line could mend,
    such as old microcode.
    """
    running = facts["kernel"]["cmdline"] or ""
    line = running if observed else catalogue.apply(running, parameters, removed)
    situation = Situation(facts, {"default": line}, matching_rules(policy, host, groups, facts), catalogue)
    objections = []
    for finding in judge(situation, exceptions_in_force(policy, host, groups, today, for_trial)):
        blamed = [new for new in parameters if any(provides(old, new, catalogue) for old in finding.culprits)]
        needed = finding.edit.add if finding.edit else []
        missed = [word for word in removed if any(catalogue.stands_for(word, token) for token in needed)]
        if observed:
            breaks = bool(finding.problem) and bool(
                blamed or missed or _may_follow_from(finding, parameters, removed, for_trial, situation)
            )
        else:
            edit = finding.edit
            unmet = edit is not None and edit.changes(line, catalogue)
            breaks = bool(blamed) or (unmet and not (for_trial and finding.problem))
        if breaks and not finding.exception:
            culprit = " ".join(blamed) or (f"Removing {' '.join(missed)}" if missed else "This profile")
            cause = finding.problem if observed else f"{culprit} would break that."
            remedy = "an exception, which can be trials_only" if for_trial else "an exception that is not trials_only"
            objections.append(f"The rule '{finding.rule}' {finding.demand}. {cause} The profile needs {remedy}.")
    return objections


def _may_follow_from(
    finding: Finding, parameters: Sequence[str], removed: Sequence[str], for_trial: bool, host: Situation
) -> bool:
    """For a breach that was observed, where no parameter is known to cause it."""
    if finding.edit and not for_trial:
        return finding.needs_reboot
    if finding.kind == "microcode":
        return "dis_ucode_ldr" in parameters
    if finding.kind == "state":
        entry = host.facts["vulnerabilities"].get(finding.subject)
        if not entry or entry["state"] in ("unknown", "unreported"):
            return False
        if (entry["remedy"] or {}).get("kind") in ("microcode", "hypervisor"):
            return "dis_ucode_ldr" in parameters
        if entry["state"] == "partial" and finding.edit and not finding.edit.remove:
            # Only SMT is left, and the profile did not switch it on.
            return False
    tuned = [setting.parameter.vulnerability for setting in map(host.catalogue.setting, parameters) if setting]
    # Taking away what weakens a mitigation cannot be the cause.
    names = [name_of(host.catalogue.canonical(word)) for word in removed if not host.opened_by(word)]
    tuned += [host.catalogue.parameters[name].vulnerability for name in names if name in host.catalogue.parameters]
    return finding.subject in tuned if for_trial else bool(tuned)
