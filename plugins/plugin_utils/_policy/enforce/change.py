# SPDX-License-Identifier: GPL-3.0-or-later
"""What enforcement should do to a host, and whether a trial boot showed that it works."""

from dataclasses import replace

from ....module_utils._errors import MitigationError, Refusal
from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._kernel.verify import predict
from ..._model.facts import BootFacts, Facts, State
from ..._model.policy import Managed, Rule, WantedChange
from ..contradictions import contradictions, without_lapsed_parameters
from ..demands import STATES, Demand, to_enforce
from ..judge import edited, finding_for, judge, known_lines
from ..selector import reads_boot_state
from ..situation import HostPolicy, Situation
from ..tokens import Edit, difference, heeded
from .losses import losses
from .managed import released, staying, updated

_MOST_PASSES = 8


def wanted_change(policy: HostPolicy, facts: Facts, boot: BootFacts | None, managed: Managed) -> WantedChange:
    """The least change to the default line that meets the policy. Store its `managed` once it has succeeded."""
    catalogue, lines = policy.catalogue, known_lines(boot)
    if "default" not in lines:
        problem = f"The default kernel command line of {policy.host} is unknown, so it cannot be changed."
        raise Refusal(" ".join([problem, *boot["change_refusals"]]) if boot else problem)
    before = lines["default"]
    matched = policy.situation(facts, lines)
    if matched.undecided:
        raise MitigationError(" ".join(matched.undecided.values()))
    host = without_lapsed_parameters(matched)

    kept = staying(managed, host.rules + _met_by_enforcement(policy, matched.rules), host)
    start = released(before, {token: entry for token, entry in managed.items() if token not in kept}, catalogue)
    after, found = _settled(policy.host, start, host)
    if _loses_nosmt_unasked(before, after, found, host):
        after, found = _settled(policy.host, Edit(["nosmt"]).apply(after, catalogue), host)
    work = to_enforce(found)
    add, remove = difference(before, after)

    template = lines.get("template", before)
    stored = replace(host, lines={"default": before, "template": template})
    dropped = [token for token in remove if token not in heeded(start)]
    reasons = [f"'{demand.rule}': {finding['reason']}" for demand in work if (finding := finding_for(demand, stored))]
    reasons += [f"The policy no longer asks for {token}, which an earlier enforcement added." for token in dropped]
    stale_template = any(demand.changes(template, catalogue) for demand in work)
    reboot = any(demand.problem and demand.needs_reboot for demand in work) or _in_effect(dropped, host)
    if reboot and not stale_template and _mitigations(template, catalogue) != _mitigations(before, catalogue):
        # The state after the reboot may rest on a token that the next kernel update would leave out.
        stale_template = True
        reasons.append("The next kernel update would not keep the default boot entry's mitigation parameters.")
    reasons += losses(before, after, reboot, found, host)
    return {
        "before": before,
        "after": after if add or remove else before,
        "add": add,
        "remove": remove,
        "managed": updated(kept, start, after, work, catalogue),
        "write": bool(add or remove) or stale_template,
        "reboot": reboot,
        "reasons": reasons,
    }


def _mitigations(line: str, catalogue: Catalogue) -> set[str]:
    return {catalogue.canonical(token) for token in heeded(line) if catalogue.is_mitigation(token)}


def _met_by_enforcement(policy: HostPolicy, matching: list[Rule]) -> list[Rule]:
    """A rule such as `where: smt.active` stops matching because it was enforced. Undoing it would reboot for ever."""
    rules = filter(policy.addresses, policy.policy["rules"])
    return [rule for rule in rules if "where" in rule and rule not in matching and reads_boot_state(rule["where"])]


def _loses_nosmt_unasked(before: str, after: str, found: list[Demand], host: Situation) -> bool:
    """A token such as retbleed=off,nosmt can have to go for its first part, while its second keeps SMT off."""
    had, has = host.matching("nosmt", heeded(before)), host.matching("nosmt", heeded(after))
    asked = any(
        demand.edit.strip == "nosmt" or (demand.kind == "parameter" and set(had) & set(demand.edit.remove))
        for demand in found
        if demand.edit and not demand.exception
    )
    return bool(had) and not has and not asked and host.facts["smt"]["control"] == "off"


def _settled(name: str, line: str, host: Situation) -> tuple[str, list[Demand]]:
    """One demand's edit can leave a token that another objects to, so the result is judged again until it stands."""
    lines = {**host.lines, "released": line}
    for __ in range(_MOST_PASSES):
        situation = replace(host, lines={**lines, "next_boot": line})
        found = judge(situation, line)
        if contradiction := next(contradictions(found, situation), None):
            raise MitigationError(contradiction.describe())
        result = edited(line, found, situation)
        if not any(difference(line, result)):
            break
        line = result
    if left := [demand for demand in to_enforce(found) if demand.changes(line, host.catalogue)]:
        rules = "; ".join(f"rule '{demand.rule}' {demand.wording}" for demand in left)
        raise MitigationError(f"No kernel command line meets all rules of {name}, such as {rules}. Narrow one of them.")
    return line, found


def _in_effect(dropped: list[str], host: Situation) -> bool:
    checks = predict([token for token in dropped if token in host.running], host.facts, host.catalogue)
    return any(check["result"] not in ("not_applicable", "ineffective") for check in checks)


def unmet(policy: HostPolicy, facts_before: Facts, facts_trial: Facts) -> list[str]:
    """What the trial boot should have corrected and did not, or made worse."""
    host = without_lapsed_parameters(policy.situation(facts_before, {}))
    before, trial = judge(host), judge(replace(host, facts=facts_trial))
    earlier = {(demand.rule, demand.kind, demand.subject): demand for demand in before if demand.problem}
    sentences = []
    for demand in trial:
        if not demand.problem or demand.exception:
            continue
        old = earlier.get((demand.rule, demand.kind, demand.subject))
        was, now = (facts["vulnerabilities"].get(demand.subject) for facts in (facts_before, facts_trial))
        if demand.kind == "state" and old and was and now:
            # A switched-off mitigation can hide that the microcode is missing too. Switching it on is still right.
            did_all_it_could = demand.edit is None and was["text"] != now["text"]
            fails = _rank(now["state"]) > _rank(was["state"]) or (old.edit is not None and not did_all_it_could)
        else:
            fails = old is None or old.edit is not None
        if fails:
            sentences.append(f"The rule '{demand.rule}' {demand.wording}. In the trial boot: {demand.problem}")
    return sentences


def _rank(state: State) -> int:
    return STATES.index(state) if state in STATES else len(STATES)
