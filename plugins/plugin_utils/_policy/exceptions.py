# SPDX-License-Identifier: GPL-3.0-or-later
"""What an exception covers: what it names, all that follows from that, and whatever is safer."""

from ...module_utils._kernel.boot import BootView, on_line
from ...module_utils._kernel.cves import Field, fields_of, spectre_v2_state_without
from ...module_utils._kernel.effects import lowering
from .._model.policy import PolicyException
from .demands import Demand
from .implications import implies, offence, switches
from .situation import Situation
from .tokens import provides


def apply_exceptions(found: list[Demand], host: Situation) -> None:
    for demand in found:
        demand.exception = next((one for one in host.exceptions if exempts(one, demand, host)), None)
        demand.tolerated_by = next((one for one in host.exceptions if _tolerates(one, demand, host)), None)


def exempts(exception: PolicyException, demand: Demand, host: Situation) -> bool:
    if demand.rule in exception["rules"]:
        return True
    if demand.kind == "forbid":
        return _exempts_forbidden(exception, demand, host)
    if demand.kind == "parameter":
        return _exempts_missing(exception, demand, host)
    if demand.subject in exception["allow"]:
        return True
    if demand.kind == "state":
        return _accounts_for_state(exception, demand, host)
    if demand.kind in ("mechanism", "cve") and _lets_fall(exception, demand.subject, "partial", host):
        return True
    if any(one in _fields(exception) for one in demand.fields):
        return True
    off_switches = [one.switches[0] for one in demand.fields if one.switches]
    return any(allows(exception, token, host) for token in off_switches + demand.culprits)


def forbidding_rule(token: str, host: Situation) -> str | None:
    """The rule that keeps this token off the host's line."""
    for rule in host.rules:
        forbids = any(offence(pattern, token, host.catalogue) for pattern in rule["forbid"])
        if forbids and not any(rule["name"] in one["rules"] or allows(one, token, host) for one in host.exceptions):
            return rule["name"]
    return None


def _exempts_forbidden(exception: PolicyException, demand: Demand, host: Situation) -> bool:
    if not demand.offence:
        return False
    token, (part, implied) = demand.subject, demand.offence
    if _names(exception, token, host) or (implied and all(allows(exception, switch, host) for switch in implied)):
        return True
    # mitigations=off implies retbleed=off,nosmt, but does not cover it where nosmt is what the rule forbids.
    return _implies(exception, token, host) and _implies(exception, part, host)


def _exempts_missing(exception: PolicyException, demand: Demand, host: Situation) -> bool:
    token, catalogue = demand.subject, host.catalogue
    # An exception that lets a rule set a risky parameter must not also exempt the host from having it.
    in_the_way = [old for old in demand.culprits if _names(exception, old, host) or not implies(token, old, catalogue)]
    if any(allows(exception, old, host) for old in in_the_way):
        return True
    contested = any(offence(pattern, token, catalogue) for rule in host.rules for pattern in rule["forbid"])
    return _names(exception, token, host) and not contested and not catalogue.lowers_protection(token)


def _tolerates(exception: PolicyException, demand: Demand, host: Situation) -> bool:
    """A host that may switch a mitigation off does not fail for leaving it on, without the tuning that a rule sets."""
    setting = host.catalogue.setting(demand.subject) if demand.kind == "parameter" else None
    if not setting or host.catalogue.lowers_protection(demand.subject):
        return False
    flaw = setting.parameter.vulnerability
    displaced = any(host.catalogue.displaces(token, demand.subject) for token in _risks(exception, host))
    return displaced or bool(flaw and (flaw in exception["allow"] or _lets_fall(exception, flaw, "partial", host)))


def _accounts_for_state(exception: PolicyException, demand: Demand, host: Situation) -> bool:
    """Allowing a parameter allows the state that it would cause, and every better one, with or without it."""
    name = demand.subject
    entry = host.facts["vulnerabilities"].get(name)
    if not entry or entry["state"] == "unreported":
        return False
    # No switch makes a state unknown. But a guest's SRBDS reads "Vulnerable" when off, and "Unknown" when on.
    if entry["state"] == "unknown" and not (name == "srbds" and entry["text"]):
        return False
    if _lets_fall(exception, name, "partial", host):
        return True
    if name == "spectre_v2" and (fields := _fields(exception)):
        # An exception for BHI does not reach the line's other holes.
        others: PolicyException = {**exception, "allow": [word for word in exception["allow"] if not fields_of(word)]}
        rest = spectre_v2_state_without(fields, host.facts)
        lessened = rest == "mitigated" or _lets_fall(others, name, "mitigated", host)
    else:
        lessened = bool(demand.culprits) or _lets_fall(exception, name, "mitigated", host)
    return (
        lessened
        and entry["state"] not in ("vulnerable", "unknown")
        and all(allows(exception, token, host) for token in demand.culprits)
    )


def _lets_fall(exception: PolicyException, name: str, below: str, host: Situation) -> bool:
    """Whether something that the exception allows would take the flaw below this state."""
    risks = _risks(exception, host)
    boots = [*host.boots, *(BootView(on_line(host.facts, token), host.catalogue) for token in risks)]
    return any(allows(exception, token, host) for boot in boots for token in lowering(boot, name, below))


def _parameters(exception: PolicyException, host: Situation) -> list[str]:
    """A word such as retbleed is both a flaw and a parameter, and means the flaw."""
    words = [word for word in exception["allow"] if word not in host.facts["vulnerabilities"] and not fields_of(word)]
    return words + [switch for field in _fields(exception) for switch in field.switches]


def _fields(exception: PolicyException) -> list[Field]:
    return [field for word in exception["allow"] for field in fields_of(word)]


def _risks(exception: PolicyException, host: Situation) -> list[str]:
    tokens = (token for word in _parameters(exception, host) for token in switches(word, host.catalogue))
    return [token for token in tokens if host.catalogue.lowers_protection(token)]


def allows(exception: PolicyException, token: str, host: Situation) -> bool:
    return _names(exception, token, host) or _implies(exception, token, host)


def _implies(exception: PolicyException, pattern: str, host: Situation) -> bool:
    return any(implies(word, pattern, host.catalogue) for word in _parameters(exception, host))


def _names(exception: PolicyException, token: str, host: Situation) -> bool:
    """By name, or because it opens nothing but allowed vulnerabilities. A part does not stand for a whole token."""
    for word in _parameters(exception, host):
        if word == token.partition("=")[0] or provides(token, word, host.catalogue):
            return True
    opened, reported = host.opened_by(token), host.facts["vulnerabilities"]
    exposed = [name for name in opened if reported[name]["state"] != "not_affected"] or opened
    return bool(exposed) and set(exposed) <= set(exception["allow"])
