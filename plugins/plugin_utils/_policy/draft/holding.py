# SPDX-License-Identifier: GPL-3.0-or-later
"""The most that can be demanded of one host without changing it. The audit's own judgement decides what that is."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass

from ....module_utils._kernel.catalogue import Catalogue
from ..._model.facts import BootFacts, Facts
from ..._model.policy import RequiredState, Rule
from ..advisories.assess import assess
from ..judge import finding_for, judge, known_lines
from ..read.load import load_policy
from ..situation import Situation
from ..tokens import heeded

LEVELS: tuple[RequiredState, ...] = ("mitigated", "partial", "any")
# These go beyond the kernel's default, and a host can lose them without a change of state.
_HARDENING = (
    *("nosmt", "nosmt=force", "tsx=off", "pti=on", "kpti=on", "spectre_v2=on", "spectre_v2=eibrs,retpoline"),
    *(f"spectre_v2_user={value}" for value in ("on", "seccomp", "prctl,ibpb", "seccomp,ibpb")),
    *("spec_store_bypass_disable=on", "spec_store_bypass_disable=seccomp", "ssbd=force-on", "l1d_flush=on"),
    *("l1tf=full", "l1tf=full,force", "kvm_intel.vmentry_l1d_flush=always"),
)


@dataclass
class Holding:
    forbid: list[str]
    levels: dict[str, RequiredState]
    """For each status file, and each advisory that the host is protected from."""
    parameters: list[str]
    smt_off: bool
    microcode: int | None
    to_review: list[str]
    """Each protection that is switched off, or that a later boot would lose."""


def likeness(facts: Facts, boot: BootFacts | None, catalogue: Catalogue) -> str:
    """Equal for hosts that have one holding, so that a fleet is judged once for each kind."""
    lines = {"running": facts["kernel"]["cmdline"], **known_lines(boot)}
    tokens = {name: line and list(filter(catalogue.is_mitigation, heeded(line))) for name, line in lines.items()}
    kernel = {
        **facts["kernel"],
        "cmdline": tokens,
        "log": [one for one in facts["kernel"]["log"] if "DMI: " not in one],
    }
    return json.dumps([{**facts, "kernel": kernel}, assess(facts, catalogue)], sort_keys=True)


def holding_of(facts: Facts, boot: BootFacts | None, catalogue: Catalogue) -> Holding:
    host = Situation(facts, known_lines(boot), [], {}, [], [], catalogue)
    candidates = list(_candidates(host))
    trial = Situation(facts, host.lines, candidates, {}, [], [], catalogue)
    findings = [finding for demand in judge(trial) if (finding := finding_for(demand, trial))]
    unmet = {finding["rule"] for finding in findings}
    met = [rule for rule in candidates if rule["name"] not in unmet]
    levels: dict[str, RequiredState] = dict.fromkeys(_status_files(host), "any")
    for rule in reversed(met):
        levels.update({name: requirement["state"] for name, requirement in rule["require"].items()})
    # A forbidden token that is to come is listed as that.
    fading = {one["subject"] for one in findings if one["status"] == "drift" and not str(one["rule"]).startswith("no ")}
    to_review = list(_switched_off(host))
    if fading:
        to_review.append(f"A later boot would lose what it has now of {', '.join(sorted(fading))}.")
    return Holding(
        [pattern for rule in met for pattern in rule["forbid"]],
        levels,
        [token for rule in met for token in rule["parameters"]],
        any(rule["smt"] for rule in met),
        next((int(rule["microcode"], 16) for rule in met if isinstance(rule["microcode"], str)), None),
        to_review,
    )


def _status_files(host: Situation) -> list[str]:
    """What `all` stands for."""
    return sorted({*host.facts["vulnerabilities"], *filter(host.could_have, host.catalogue.vulnerabilities)})


@functools.lru_cache(maxsize=4)
def _off_switches(catalogue: Catalogue) -> list[str]:
    own = [
        f"{name}={value}".rstrip("=")
        for name, parameter in catalogue.parameters.items()
        for value, lowers in parameter.added.items()
        if lowers
    ]
    return load_policy("kernel-defaults", catalogue)["rules"][0]["forbid"] + own


def _candidates(host: Situation) -> Iterator[Rule]:
    """A rule for each demand that the host might meet."""
    facts, catalogue = host.facts, host.catalogue
    empty = Rule(
        name="", description="", hosts=[], groups=[], parameters=[], forbid=[], require={}, smt=None, microcode=None
    )
    for pattern in _off_switches(catalogue):
        setting = catalogue.setting(pattern)
        if not setting or facts["architecture"] in (None, *setting.architectures):
            yield {**empty, "name": f"no {pattern}", "forbid": [pattern]}
    protected = [name for name, found in assess(facts, catalogue).items() if found.state != "not_affected"]
    for name in _status_files(host) + protected:
        for level in LEVELS[:2]:
            yield {**empty, "name": f"{name}: {level}", "require": {name: {"state": level, "mechanism": []}}}
    for token in dict.fromkeys(map(catalogue.canonical, host.running)):
        if token in _HARDENING:
            yield {**empty, "name": token, "parameters": [token]}
    if not facts["virtual"]["guest"]:
        if facts["smt"]["active"] is False and facts["smt"]["control"] != "notimplemented":
            yield {**empty, "name": "smt", "smt": "off"}
        if facts["microcode"]["running"]:
            yield {**empty, "name": "microcode", "microcode": facts["microcode"]["running"]}


def _switched_off(host: Situation) -> Iterator[str]:
    entries = host.facts["vulnerabilities"]
    explained: set[str] = set()
    for token in host.tokens:
        opened = [name for name in host.opened_by(token) if entries[name]["state"] != "not_affected"]
        if opened or host.catalogue.lowers_protection(token):
            explained.update(opened if token in host.running else ())
            when = "" if token in host.running else " in a later boot"
            yield f"{token}{when}" + (f", which weakens {', '.join(opened)}." if opened else ".")
    for name, entry in entries.items():
        is_open = entry["state"] in ("vulnerable", "partial") and name not in explained
        if is_open and entry["remedy"] and entry["remedy"]["kind"] == "kernel":
            yield f"{name} is off by other means than a parameter ({entry['text']})."
    if host.facts["kernel"]["cmdline"] is None:
        yield "The kernel command line could not be read, so nothing on it is forbidden."
