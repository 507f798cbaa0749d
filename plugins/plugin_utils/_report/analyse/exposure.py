# SPDX-License-Identifier: GPL-3.0-or-later
"""The audit: like hosts as one row, what to do about each exposure, microcode, and the answers about CVEs."""

from collections.abc import Iterator, Sequence
from typing import Literal

from ....module_utils._kernel.cves import cve_state
from ....module_utils._kernel.lookup import Lookup
from ..._experiment.cohorts import cpu_name
from ..._model.facts import Facts, Microcode, State, Vulnerability
from ..._model.report import (
    AdvisoryEntry,
    AdvisoryFinding,
    CpuModel,
    CveHosts,
    Exposure,
    ExposureFinding,
    HostGroup,
    Revision,
    VulnerabilityEntry,
)
from ..._model.settings import CveQuestion
from ..._policy.actions import action_for
from ..._policy.advisories.assess import Assessment
from ..model import Host, by_hosts, collected, grouped
from .actions import Need, in_order_of_action
from .protection import SAFE_STATES

UNSAFE_STATES: tuple[State, ...] = ("vulnerable", "partial", "unknown", "unreported")
STATES: tuple[State, ...] = (*UNSAFE_STATES, "mitigated", "not_affected")
"""The worst first."""
ANSWERS: tuple[Literal["exposed", "unknown", "safe"], ...] = ("exposed", "unknown", "safe")


def audit(hosts: Sequence[Host], catalogue: Lookup, asked: list[CveQuestion]) -> Exposure:
    known = {host.name: host.facts for host in hosts if host.facts}
    # Like hosts share a few objects, so few need to be written out for comparison.
    distinct = {id(facts["vulnerabilities"]): facts["vulnerabilities"] for facts in known.values()}
    texts = {identity: repr(vulnerabilities) for identity, vulnerabilities in distinct.items()}
    alike = grouped(known, lambda name: (_group_name(known[name]), texts[id(known[name]["vulnerabilities"])]))
    groups: list[HostGroup] = []
    entries: dict[str, list[tuple[int, Vulnerability]]] = {}
    for number, names in enumerate(sorted(alike.values(), key=len, reverse=True)):
        facts = known[names[0]]
        states = {name: one["state"] for name, one in facts["vulnerabilities"].items()}
        groups.append({"name": _group_name(facts), "hosts": names, "states": states})
        for name, one in facts["vulnerabilities"].items():
            entries.setdefault(name, []).append((number, one))
    vulnerabilities = [_vulnerability(name, own, groups) for name, own in entries.items()]
    vulnerabilities.sort(key=lambda one: ([-one["hosts"][state] for state in UNSAFE_STATES], one["name"]))
    assessed = collected((pair, host.name) for host in hosts for pair in host.advisories.items())
    needs = [
        Need(action_for(one.get("remedy")), name, groups[number]["hosts"])
        for name, own in entries.items()
        for number, one in own
        if one["state"] not in SAFE_STATES
    ]
    needs += [Need(found.action, name, names) for (name, found), names in assessed.items() if found.action]
    return {
        "groups": groups,
        "vulnerabilities": vulnerabilities,
        "microcode": _microcode(known),
        "advisories": list(_advisories(assessed, catalogue)),
        "actions": in_order_of_action(needs),
        "asked": asked,
    }


def _advisories(assessed: dict[tuple[str, Assessment], list[str]], catalogue: Lookup) -> Iterator[AdvisoryEntry]:
    for name, advisory in catalogue.advisories.items():
        findings = by_hosts(_advisory_finding(found, hosts) for (own, found), hosts in assessed.items() if own == name)
        if findings:
            yield {
                "name": name,
                "title": advisory.title,
                "cves": list(advisory.cves),
                "source": advisory.source,
                "date": advisory.date,
                "findings": sorted(findings, key=lambda finding: STATES.index(finding["state"])),
            }


def _advisory_finding(found: Assessment, hosts: list[str]) -> AdvisoryFinding:
    kind, action = found.action or (None, None)
    return {"state": found.state, "text": found.text, "kind": kind, "action": action, "hosts": hosts}


def _group_name(facts: Facts) -> str:
    kind = next((word for word in ("emulated", "guest", "container") if facts["virtual"][word]), None)
    return ", ".join(filter(None, (cpu_name(facts), f"Linux {facts['kernel']['release'] or 'unknown'}", kind)))


def _vulnerability(name: str, entries: list[tuple[int, Vulnerability]], groups: list[HostGroup]) -> VulnerabilityEntry:
    counts = dict.fromkeys(STATES, 0)
    alike: dict[str, ExposureFinding] = {}
    for number, one in entries:
        finding = alike.setdefault(repr(_finding(one)), _finding(one))
        finding["groups"].append(number)
        finding["hosts"] += len(groups[number]["hosts"])
        counts[one["state"]] += len(groups[number]["hosts"])
    findings = sorted(alike.values(), key=lambda finding: (STATES.index(finding["state"]), -finding["hosts"]))
    first = entries[0][1]
    title, cves = first.get("title") or name, first.get("cves") or []
    return {"name": name, "title": title, "cves": cves, "hosts": counts, "findings": findings}


def _finding(vulnerability: Vulnerability) -> ExposureFinding:
    remedy = vulnerability.get("remedy")
    return {
        "state": vulnerability["state"],
        "text": vulnerability.get("text") or "",
        "hole": vulnerability.get("hole"),
        "remedy": {"kind": remedy["kind"], "text": remedy["text"]} if remedy else None,
        "groups": [],
        "hosts": 0,
    }


def _microcode(known: dict[str, Facts]) -> list[CpuModel]:
    """By CPU model. A guest's revision is whatever its hypervisor shows it, so guests are left out."""
    metal = [name for name, facts in known.items() if not (facts["virtual"]["guest"] or facts["virtual"]["emulated"])]
    models: list[CpuModel] = []
    for model, names in sorted(grouped(metal, lambda name: _model(known[name])).items()):
        revisions = by_hosts(_revision(name, known[name]["microcode"]) for name in names)
        if running := {revision["running"] for revision in revisions if revision["running"]}:
            differs = len(running) > 1 or any(revision["status"] == "mixed" for revision in revisions)
            models.append({"cpu": model, "differs": differs, "revisions": revisions})
    return sorted(models, key=lambda model: not model["differs"])


def _revision(host: str, found: Microcode) -> Revision:
    return {"running": found["running"], "on_disk": found["on_disk"], "status": found["status"], "hosts": [host]}


def _model(facts: Facts) -> str:
    """Revisions compare only within one family, model and stepping."""
    parts = [f"{key} {facts['cpu'][key]}" for key in ("family", "model", "stepping") if facts["cpu"][key] is not None]
    return cpu_name(facts) + (f" ({', '.join(parts)})" if parts else "")


def answer_cve(question: CveQuestion, hosts: Sequence[Host], catalogue: Lookup) -> CveHosts:
    """A host is safe only if it is so from the CVE itself, in every status file and advisory that it belongs to."""
    answer: CveHosts = {"id": question["id"], "exposed": [], "safe": [], "unknown": []}
    advisories = [name for name in question["vulnerabilities"] if name in catalogue.advisories]
    files = [name for name in question["vulnerabilities"] if name not in advisories]
    for host in hosts:
        states: set[State] = set()
        if host.facts:
            # A newer kernel may have a status file for what was an advisory.
            reported = [name for name in advisories if name in host.facts["vulnerabilities"]]
            states.update(cve_state(question["id"], name, host.facts) for name in files + reported)
            states.update(
                host.advisories[one].state if one in host.advisories else "not_affected" for one in advisories
            )
        if states & {"vulnerable", "partial"}:
            answer["exposed"].append(host.name)
        elif states and states.issubset(SAFE_STATES) and host.status != "unreachable":
            answer["safe"].append(host.name)
        else:
            answer["unknown"].append(host.name)
    return answer
