# SPDX-License-Identifier: GPL-3.0-or-later
"""Each demand of a host's rules: whether the running kernel meets it, and the edit that keeps a line to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from ...module_utils import _cmdline as cmdline
from ...module_utils._kernel import mechanisms
from ...module_utils._kernel.boot import on_line
from ...module_utils._kernel.catalogue import Catalogue
from ...module_utils._kernel.cves import Field, cve_state, fields_of
from ...module_utils._kernel.effects import lowering
from ...module_utils._kernel.verify import failures, predict, verify
from ...module_utils._kernel.vulnerabilities import INTEL
from .._model.facts import Check
from .._model.policy import PolicyException, Requirement, Rule
from . import actions
from .implications import Offence, offence
from .situation import Situation
from .tokens import Edit, covers, heeded, provides

STATES = ("not_affected", "mitigated", "partial")
LEAVE_GUESTS_OUT = 'Audit its hypervisor, and leave guests out of the rule with where: "!(virtual.guest)".'


@dataclass
class Demand:
    rule: str
    kind: Literal["forbid", "parameter", "state", "cve", "mechanism", "smt", "host smt", "microcode", "advisory"]
    subject: str
    # How the rule puts it, such as "forbids nopti".
    wording: str
    # What is wrong on the running host.
    problem: str | None = None
    # None when parameters cannot meet the demand.
    edit: Edit | None = None
    # The tokens that work against it, on any of the host's lines or among the policy's parameters.
    culprits: list[str] = field(default_factory=list)
    # False when the edit makes no difference to this CPU.
    needs_reboot: bool = True
    # False when nobody can tell whether the demand is met. `problem` then says why.
    judged: bool = True
    # What would meet it where parameters cannot.
    action: actions.Action | None = None
    # For a forbidden token.
    offence: Offence | None = None
    # For a required CVE that has only a field in its status.
    fields: tuple[Field, ...] = ()
    exception: PolicyException | None = None
    # An exception that lets the host pass, but gives enforcement no reason to leave the demand unmet.
    tolerated_by: PolicyException | None = None

    def changes(self, line: str, catalogue: Catalogue) -> bool:
        return self.edit is not None and self.edit.changes(line, catalogue)

    def asks_for(self, token: str, catalogue: Catalogue) -> bool:
        return self.edit is not None and any(provides(token, new, catalogue) for new in self.edit.add)


def to_enforce(found: list[Demand]) -> list[Demand]:
    return [demand for demand in found if demand.edit and not demand.exception]


def forbidden(rule: Rule, host: Situation) -> Iterator[Demand]:
    if host.facts["kernel"]["cmdline"] is None and (rule["forbid"] or rule["parameters"]):
        yield Demand(rule["name"], "forbid", "cmdline", "names parameters", "The kernel command line is unknown.")
    for token in host.tokens:
        # Most of a line is of no concern, and every host is judged in a new process, with empty caches.
        is_ours, name = host.catalogue.is_mitigation(token), cmdline.name_of(token)
        patterns = [one for one in rule["forbid"] if is_ours or cmdline.name_of(one) == name]
        offences = {pattern: one for pattern in patterns if (one := offence(pattern, token, host.catalogue))}
        # Where the rule names mitigations=off itself, the dozens of switches that it implies say nothing more.
        named = {one.part for one in offences.values() if not one.implied}
        for pattern, one in offences.items():
            if one.implied and one.part in named:
                continue
            relation = f"implies {one.implied[0]}" if one.implied else f"counts as {pattern}"
            culprit = token if token == pattern else f"{token}, which {relation}"
            problem = f"The host runs with {culprit}." if token in host.running else None
            edit = Edit(remove=[token], strip=one.part)
            yield Demand(rule["name"], "forbid", token, f"forbids {pattern}", problem, edit, [token], offence=one)


def required(rule: Rule, host: Situation) -> Iterator[Demand]:
    reported = host.facts["vulnerabilities"]
    requirements = dict(rule["require"])
    if everything := requirements.pop("all", None):
        names = [*reported, *filter(host.could_have, host.catalogue.vulnerabilities)] if reported else ["all"]
        requirements = dict.fromkeys(names, everything) | requirements
    for name, requirement in requirements.items():
        demand = Demand(rule["name"], "state", name, f"requires {name}: {requirement['state']}")
        if requirement["state"] == "any" or (name in host.catalogue.advisories and name not in reported):
            continue
        if not reported:
            yield replace(demand, problem="The kernel reports no vulnerability status.")
        elif name == "old_microcode" and name not in reported and host.facts["cpu"]["vendor"] == INTEL:
            yield replace(
                demand, problem="This kernel does not report it. Update the kernel.", action=actions.UPDATE_KERNEL
            )
        elif name not in reported and host.could_have(name):
            problem = "These facts were gathered before that flaw was in the catalogue. Audit the host again."
            yield replace(demand, problem=problem, judged=False)
        # Otherwise the facts leave out only the flaws of other vendors and architectures.
        elif name in reported and reported[name]["state"] != "not_affected":
            yield _state(demand, requirement["state"], host)
            if requirement["mechanism"]:
                yield _mechanism(rule["name"], name, requirement["mechanism"], host)
        if name in reported and reported[name]["state"] in STATES:
            yield from _required_cves(rule["name"], name, requirement, host)


def _required_cves(rule: str, name: str, requirement: Requirement, host: Situation) -> Iterator[Demand]:
    """A status line can be good and say nothing of a CVE that was found later."""
    for cve in requirement.get("cves", ()):
        state = cve_state(cve, name, host.facts)
        demand = Demand(rule, "cve", name, f"requires {cve}: {requirement['state']}", fields=fields_of(cve))
        if state == "unknown":
            remedy = "Require l1tf instead." if name == "l1tf" else "Update the kernel."
            demand.problem = f"This kernel's {name} status does not say whether that is mitigated. {remedy}"
            demand.judged, demand.action = False, None if name == "l1tf" else actions.UPDATE_KERNEL
            yield demand
        elif demand.fields and state != "not_affected" and requirement["state"] == "partial":
            yield _own_field(demand, state, host)


def _own_field(demand: Demand, state: str, host: Situation) -> Demand:
    """The status is still partial where one of its CVEs is wide open."""
    switches = [switch for one in demand.fields for switch in one.switches]
    demand.culprits = [old for old in host.tokens if any(provides(old, one, host.catalogue) for one in switches)]
    if state != "vulnerable":
        demand.culprits = [token for token in demand.culprits if token not in host.running]
        demand.edit = Edit(remove=demand.culprits)
        return demand
    entry = host.facts["vulnerabilities"][demand.subject]
    demand.problem = f"That is not mitigated at all ({entry['text']})."
    advised = entry["remedy"]["add"] if entry["remedy"] else []
    add = [token for token in advised if cmdline.name_of(token) == "spectre_bhi"]
    if add or set(demand.culprits) & set(host.running):
        demand.edit = Edit(add, demand.culprits + [old for new in add for old in host.displaced_by(new)])
    return demand


def _state(demand: Demand, required: str, host: Situation) -> Demand:
    name = demand.subject
    entry = host.facts["vulnerabilities"][name]
    state, status, remedy = entry["state"], entry["text"] or "", entry["remedy"]
    if state != "unreported":
        found = (token for boot in host.boots for token in lowering(boot, name, required))
        demand.culprits = list(dict.fromkeys(found))
    coming = [token for token in demand.culprits if token not in host.running]
    if state in STATES[: STATES.index(required) + 1]:
        demand.edit = Edit(_relied_on(name, status, required, bool(set(demand.culprits) - set(coming)), host), coming)
        demand.culprits = coming
        return demand

    sentences = [f"{name} is {state}" + (f" ({status})." if status else "."), remedy["text"] if remedy else ""]
    if host.catalogue.flaw(name).hypervisors_only or (name == "l1tf" and state == "partial"):
        enough = "partial" if name == "l1tf" else "any"
        sentences.append(f"The flaw matters only to a host that runs guests; for others, require '{name}: {enough}'.")
    demand.problem = " ".join(filter(None, sentences))
    if remedy and remedy["kind"] != "parameter" and required != "not_affected":
        demand.action = actions.action_for(remedy)
    if remedy and remedy["kind"] == "parameter" and required != "not_affected":
        add = [token for token in remedy["add"] if required == "mitigated" or token != "nosmt"]
        # The policy's other parameters can make one harmless, as retbleed=stuff does spectre_v2=retpoline.
        harmless = set(host.wanted) - set(lowering(host.boots[-1], name, required))
        suspects = dict.fromkeys(remedy["remove"] + demand.culprits)
        demand.culprits = [token for token in suspects if token not in harmless]
        demand.edit = Edit(add, demand.culprits + [old for new in add for old in host.displaced_by(new)])
    return demand


def _relied_on(name: str, status: str, required: str, contested: bool, host: Situation) -> list[str]:
    """What a later line must have for a good state to last."""
    tokens = keeping_smt_off(host) if required == "mitigated" and mechanisms.needs_smt_off(status) else []
    if contested or mechanisms.needs_parameter(status):
        own = "pti" if name == "meltdown" else name
        tokens += [token for token in host.running if cmdline.name_of(token) == own and not host.opened_by(token)]
    return tokens


def _mechanism(rule: str, name: str, choices: list[str], host: Situation) -> Demand:
    status = host.facts["vulnerabilities"][name]["text"] or ""
    demand = Demand(rule, "mechanism", name, f"requires {name} to use {' or '.join(choices)}")
    selectors = [token for choice in choices if (token := mechanisms.parameter_for(name, choice))]

    def fits(token: str) -> bool:
        return any(covers(selector, token, host.catalogue) for selector in selectors)

    others = mechanisms.rival_parameters(name, choices)
    rivals = [token for token in host.tokens if any(covers(other, token, host.catalogue) for other in others)]
    if any(mechanisms.shows(status, choice) for choice in choices):
        demand.culprits = [token for token in rivals if token not in host.running]
        demand.edit = Edit([token for token in host.running if fits(token)], demand.culprits)
        return demand
    demand.problem = f"{name} reads '{status}'." if status else f"This kernel does not report {name}."
    demand.culprits = rivals
    untried = [token for token in host.wanted if fits(token)] or selectors
    # What switches the mitigation off altogether leaves for the state's sake.
    switched_off = lowering(host.boots[0], name, "partial")
    line = " ".join(token for token in host.running if token not in switched_off)
    if status and (switched_off or not any(map(fits, host.running))):
        for token in untried:
            if not failures([_prediction(token, line, host)]):
                demand.edit = Edit([token], rivals + host.displaced_by(token))
                return demand
    demand.problem += " No parameter is known to select that mechanism on this CPU and kernel."
    return demand


def smt_off(rule: Rule, host: Situation) -> Iterator[Demand]:
    if host.facts["virtual"]["guest"]:
        problem = f"A guest cannot see whether its hypervisor has SMT on. {LEAVE_GUESTS_OUT}"
        yield Demand(
            rule["name"], "host smt", "smt", "requires SMT off", problem, action=actions.AUDIT_HYPERVISOR, judged=False
        )
    demand = Demand(rule["name"], "smt", "smt", "requires SMT off")
    smt = host.facts["smt"]
    if smt["active"] is None:
        demand.problem = "The kernel does not report whether SMT is on."
    elif smt["active"]:
        demand.problem, demand.edit = "SMT is on.", Edit(["nosmt"])
    else:
        demand.edit = Edit(keeping_smt_off(host))
    yield demand


def keeping_smt_off(host: Situation) -> list[str]:
    """`nosmt` if a later boot would let SMT back on; nothing where the CPU or the firmware keeps it off."""
    holders = set(host.matching("nosmt", host.running))
    control = host.facts["smt"]["control"]
    if control != "off" and not (control == "forceoff" and holders):
        return []
    return [] if all(holders & set(heeded(line)) for line in host.lines.values()) else ["nosmt"]


def microcode(rule: Rule, host: Situation) -> Demand:
    numbers = host.facts["cpu"]["family"], host.facts["cpu"]["model"], host.facts["cpu"]["stepping"]
    cpu = "-".join(f"{number:02x}" for number in numbers) if all(isinstance(n, int) for n in numbers) else ""
    minimum = rule["microcode"].get(cpu) if isinstance(rule["microcode"], dict) else rule["microcode"]
    if not minimum:
        problem = (
            f"It names no revision for the CPU {cpu or host.facts['cpu']['model_name'] or 'of this host'}. "
            "Add one, or leave such hosts out of the rule with where."
        )
        return Demand(rule["name"], "microcode", "microcode", "requires a minimum microcode", problem, judged=False)
    demand = Demand(rule["name"], "microcode", "microcode", f"requires microcode {minimum}")
    running, on_disk = host.facts["microcode"]["running"], host.facts["microcode"]["on_disk"]
    loader_off = host.matching("dis_ucode_ldr", host.running)
    if host.facts["virtual"]["guest"]:
        demand.problem = f"A guest cannot verify the microcode. {LEAVE_GUESTS_OUT}"
        demand.action = actions.AUDIT_HYPERVISOR
    elif not running:
        demand.problem = "The kernel does not report the microcode revision."
    elif int(running, 16) < int(minimum, 16):
        installed = on_disk and int(on_disk, 16) >= int(minimum, 16)
        remedy = f"Revision {on_disk} is on disk: rebuild the initramfs" if installed else "Update the microcode"
        demand.problem = f"The host runs microcode {running}. {remedy} and reboot, or update the firmware."
        demand.action = actions.after_removing(
            loader_off, actions.LOAD_MICROCODE if installed else actions.UPDATE_MICROCODE
        )
        if loader_off:
            demand.problem += f" Also remove {loader_off[0]}, which keeps the kernel from loading any."
    else:
        keep_loading_microcode(demand, int(minimum, 16), host)
    return demand


def keep_loading_microcode(demand: Demand, minimum: int, host: Situation) -> None:
    """For a demand that the running revision meets. Without the loader, a later boot falls back to the firmware's."""
    if (
        not host.matching("dis_ucode_ldr", host.running)
        and int(host.facts["microcode"]["firmware"] or "0", 16) < minimum
    ):
        demand.culprits = host.matching("dis_ucode_ldr", host.tokens)
        demand.edit = Edit(remove=demand.culprits) if demand.culprits else None


def parameters(host: Situation, line: str) -> Iterator[Demand]:
    """`line` is the default line once the other demands are met, since they may remove what overrides these."""
    if not host.wanted or host.facts["kernel"]["cmdline"] is None:
        return
    catalogue, booted = host.catalogue, cmdline.kernel_tokens(host.running_line)
    leaving = [token for token in host.running if token not in heeded(line) and host.opened_by(token)]
    for rule in host.rules:
        for token in rule["parameters"]:
            rivals = host.displaced_by(token)
            demand = Demand(rule["name"], "parameter", token, f"sets {token}", None, Edit([token], rivals))
            demand.culprits = rivals + _overriding(token, host)
            present = next((old for old in booted if provides(old, token, catalogue)), None)
            in_the_way = [old for old in rivals if old in host.running]
            check = _prediction(token, line, host)
            if present is None or in_the_way:
                demand.problem = f"The host runs {f'with {in_the_way[0]}' if in_the_way else f'without {token}'}."
                demand.needs_reboot = check["result"] != "not_applicable"
                hopeless = failures([check])
            else:
                hopeless = failures(verify([present], host.facts, catalogue))
                if hopeless and leaving and not failures([check]):
                    demand.problem, hopeless = f"{token} is overridden by {' '.join(leaving)}.", []
                    demand.edit = Edit([token], rivals + leaving)
            if hopeless:
                demand.problem, demand.edit = f"{token} has no effect on this host. {hopeless[0]['reason']}", None
                demand.action = _way_to_work(token, host)
            yield demand


def _way_to_work(token: str, host: Situation) -> actions.Action | None:
    """What keeps a flaw's mitigation from working, such as old microcode, does the same to its parameters."""
    setting = host.catalogue.setting(token)
    entry = host.facts["vulnerabilities"].get(setting.parameter.vulnerability or "") if setting else None
    remedy = entry["remedy"] if entry else None
    return actions.action_for(remedy) if remedy and remedy["kind"] != "parameter" else None


def _overriding(token: str, host: Situation) -> list[str]:
    """Tokens from outside the policy that switch off the mitigation which this one tunes."""
    setting = host.catalogue.setting(token)
    name = setting.parameter.vulnerability if setting else None
    if not name or host.opened_by(token):
        return []
    return [old for boot in host.boots for old in lowering(boot, name, "partial") if old not in host.wanted]


def _prediction(token: str, line: str, host: Situation) -> Check:
    """In the company of the policy's other parameters, since some work only together."""
    company = [other for other in host.wanted if other != token]
    return predict([*company, token], on_line(host.facts, line), host.catalogue)[-1]
