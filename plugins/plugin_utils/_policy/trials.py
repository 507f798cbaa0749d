# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether the policy lets a host run an experiment's profile."""

import dataclasses
from collections.abc import Sequence

from ...module_utils._cmdline import name_of
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._trial.self_reset import without_self_reset
from .._model.facts import Facts
from .contradictions import without_lapsed_parameters
from .demands import Demand
from .evaluate import NOT_COVERED
from .exceptions import allows
from .implications import switches
from .judge import judge
from .situation import HostPolicy, Situation
from .tokens import covers, provides

_LASTING = "an exception that is not trials_only"


def for_service(policy: HostPolicy) -> HostPolicy:
    return dataclasses.replace(policy, serves=True)


def unapproved_for_service(policy: HostPolicy | None, facts: Facts, added: list[str], removed: list[str]) -> list[str]:
    """Real traffic meets a weakened host only if somebody has signed for that, even where no rule forbids it."""
    lowering = [token for token in added if not _is_provided_for(policy, facts, [token], [])]
    lowering += [f"without {token}" for token in removed if not _is_provided_for(policy, facts, [], [token])]
    reason = f"It lowers protection ({', '.join(lowering)}) while the host serves real traffic."
    return [f"{reason} That needs a mitigation_policy with {_LASTING}."] if lowering else []


def _is_provided_for(policy: HostPolicy | None, facts: Facts, added: list[str], removed: list[str]) -> bool:
    """Whether an exception allows the one token, or a rule forbids it and so asks for an exception itself."""
    if not policy:
        return False
    host, bare = policy.situation(facts, {}), dataclasses.replace(policy, policy=policy.policy | {"exceptions": []})
    is_allowed = any(allows(exception, token, host) for exception in host.exceptions for token in added + removed)
    return is_allowed or bool(profile_objections(bare, facts, added, removed, for_trial=True, observed=False))


def profile_objections(
    policy: HostPolicy, facts: Facts, parameters: Sequence[str], removed: Sequence[str], for_trial: bool, observed: bool
) -> list[str]:
    """Why the policy forbids the profile; `observed` says that the facts are of the profile's own boot.

    `removed` holds the names or tokens that the profile takes off the default line. A trial answers only for what
    it sets and removes. To be run permanently, the whole line must do. Neither answers for what no line could change,
    such as old microcode.
    """
    catalogue, running = policy.catalogue, without_self_reset(facts["kernel"]["cmdline"] or "")
    line = running if observed else catalogue.apply(running, parameters, removed)
    host = without_lapsed_parameters(policy.situation(facts, {"default": line}, for_trial))
    objections = []
    if (host.undecided or not host.rules) and _may_lower(parameters, removed, catalogue):
        doubts = host.undecided.values() or [NOT_COVERED]
        objections += [f"The profile can lower protection, and the policy cannot judge it. {doubt}" for doubt in doubts]
    for demand in judge(host):
        blamed = [new for new in parameters if any(provides(old, new, catalogue) for old in demand.culprits)]
        needed = demand.edit.add if demand.edit else []
        missed = [word for word in removed if any(catalogue.stands_for(word, token) for token in needed)]
        if observed:
            caused = blamed or missed or _may_follow_from(demand, parameters, removed, for_trial, host)
            breaks = bool(demand.problem and caused)
        else:
            breaks = bool(blamed) or (demand.changes(line, catalogue) and not (for_trial and demand.problem))
        if breaks and not (demand.exception or demand.tolerated_by):
            culprit = " ".join(blamed) or (f"Removing {' '.join(missed)}" if missed else "This profile")
            cause = demand.problem if observed else f"{culprit} would break that."
            remedy = "an exception, which can be trials_only" if for_trial and not policy.serves else _LASTING
            objections.append(f"The rule '{demand.rule}' {demand.wording}. {cause} The profile needs {remedy}.")
    return objections


def _may_lower(parameters: Sequence[str], removed: Sequence[str], catalogue: Catalogue) -> bool:
    # A bare name takes every value away, protective ones too.
    protective = (token for word in removed for token in switches(word, catalogue) if catalogue.is_mitigation(token))
    return any(map(catalogue.lowers_protection, parameters)) or not all(map(catalogue.lowers_protection, protective))


def _may_follow_from(
    demand: Demand, parameters: Sequence[str], removed: Sequence[str], for_trial: bool, host: Situation
) -> bool:
    """For a breach that was observed, where no parameter is known to cause it."""
    if demand.edit and not for_trial:
        return demand.needs_reboot
    if demand.kind in ("host smt", "cve"):
        return False
    stops_loader = any(covers("dis_ucode_ldr", token, host.catalogue) for token in parameters)
    if demand.kind in ("microcode", "advisory"):
        return stops_loader
    if demand.kind == "state":
        entry = host.facts["vulnerabilities"].get(demand.subject)
        if not entry or entry["state"] in ("unknown", "unreported"):
            return False
        if entry["remedy"] and entry["remedy"]["kind"] in ("microcode", "hypervisor"):
            return stops_loader
        if entry["state"] == "partial" and demand.edit and not demand.edit.remove:
            # Only SMT is left, and the profile did not switch it on.
            return False
    tuned = [setting.parameter.vulnerability for setting in map(host.catalogue.setting, parameters) if setting]
    # Taking away what weakens a mitigation cannot be the cause.
    names = [name_of(host.catalogue.canonical(word)) for word in removed if not host.opened_by(word)]
    tuned += [host.catalogue.parameters[name].vulnerability for name in names if name in host.catalogue.parameters]
    return demand.subject in tuned if for_trial else bool(tuned)
