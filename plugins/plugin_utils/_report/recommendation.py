# SPDX-License-Identifier: GPL-3.0-or-later
"""The profile to run on a cohort, and the policy that would enforce it."""

from __future__ import annotations

import yaml

from ...module_utils._kernel.facts import mitigation_state
from ...module_utils._kernel.lookup import Lookup
from ...module_utils._kernel.parameters import ATTACK_VECTORS, FLAG
from .._statistics.estimates import mean
from . import wording
from .answers import headline_rows
from .comparisons import Results
from .model import Cohort, Json, Observed, grouped
from .protection import OWN_SETTINGS, describe, weakened
from .wording import listing


def recommend(cohort: Cohort, contrasts: list[Json], results: Results) -> Json:
    candidates = [_candidate(cohort, contrast, results) for contrast in contrasts]
    candidates.sort(key=lambda one: (bool(one["opens"]), -(one["gain_percent"] or 0)))
    allowed = [one for one in candidates if not one["obstacle"]]
    chosen = allowed[0] if allowed else None
    recommendation: Json = {
        "cohort": cohort.name,
        "profile": None,
        "reason": f"No change is recommended: no profile is both allowed and shown to beat '{cohort.reference}'.",
        "parameters": [],
        "hosts": [],
        "policy_fragment": None,
        "gain_percent": None,
        "state_changes": [],
        "opens": [],
        "cautions": [],
        "emulated": cohort.members[0].emulated,
        "passed_over": [
            {"profile": one["profile"], "reason": one["obstacle"] or _outranked(one, allowed[0])}
            for one in candidates
            if one is not chosen
        ],
    }
    if chosen:
        recommendation.update(_proposal(cohort, chosen, results))
        recommendation["cautions"] += _safer_alternative(chosen, allowed)
    objections = _objections(cohort.observed(cohort.reference))
    if objections:
        recommendation["cautions"].append(f"The policy does not allow {cohort.reference} itself: {objections[0]}")
    return recommendation


def policy_text(recommendations: list[Json]) -> str | None:
    """One policy for all that recommend something. A host that two experiments disagree on is left out."""
    chosen = [one for one in recommendations if one["profile"]]
    wishes = grouped(((host, one) for one in chosen for host in one["hosts"]), lambda pair: pair[0])
    disputed = {host for host, own in wishes.items() if len({tuple(one["parameters"]) for __, one in own}) > 1}
    rules = [
        {"name": f"{one['profile']} on {one['cohort']}", "hosts": hosts, "parameters": list(one["parameters"])}
        for one in chosen
        if (hosts := [host for host in one["hosts"] if host not in disputed])
    ]
    if not rules:
        return None
    warning = f"# {wording.EMULATED}\n" if any(one["emulated"] for one in chosen) else ""
    return warning + yaml.safe_dump({"rules": rules}, sort_keys=False, default_flow_style=None, width=100)


def _objections(observed: list[Observed]) -> list[str]:
    return sorted({text for one in observed for text in one.objections or ()})


def _candidate(cohort: Cohort, contrast: Json, results: Results) -> Json:
    name = contrast["profile"]
    rows = headline_rows(results, name)
    opens = {item["name"]: item for item in contrast["opens"]}
    # The reference need not be what the hosts run, and protection must be kept against both.
    for observed in cohort.observed(name)[:1]:
        for opened in weakened(_default_boot(cohort), observed):
            opens.setdefault(opened, describe(cohort, opened))
    candidate = {**contrast, "opens": list(opens.values()), "rows": rows}
    gain = round(mean([row["change_percent"] for row in rows]), 4) if rows else None
    return {**candidate, "gain_percent": gain, "obstacle": _obstacle(cohort, candidate)}


def _default_boot(cohort: Cohort) -> Observed:
    known = cohort.members[0].facts.get("vulnerabilities") or {}
    exposure = {name: one["state"] for name, one in known.items()}
    return Observed(mitigation_state(cohort.members[0].facts) if known else {}, exposure, None, None)


def _obstacle(cohort: Cohort, candidate: Json) -> str | None:
    name, rows = candidate["profile"], candidate["rows"]
    definitions, observed = cohort.members[0].plan["profiles"], cohort.observed(name)
    if candidate["relation"] == "identical":
        return f"It is identical to {cohort.reference} in mitigation state."
    if not observed or not all(one.exposure for one in observed):
        return "Its mitigation state was not recorded."
    if _objections(observed):
        return f"The policy forbids it: {_objections(observed)[0]}"
    if any(one.objections is None for one in observed):
        if candidate["opens"]:
            return "It gives up protection, and no policy was given that allows that."
        if unseen := list(filter(_weakens_unseen, definitions[name].get("parameters") or ())):
            return f"With {listing(unseen)} it may give up protection that no status shows, and no policy was given."
    if any(definitions[name].get(key) for key in OWN_SETTINGS):
        return "It does more than set kernel parameters, so a policy cannot enforce it."
    if any(definitions[cohort.reference].get(key) for key in OWN_SETTINGS):
        return f"Its gain may come from the other settings of {cohort.reference}, not from kernel parameters."
    if not rows or any(row["verdict"] != "faster" for row in rows):
        found = listing(sorted({wording.words(row["verdict"]) for row in rows})) or "not measured"
        return f"No overall gain is established ({found})."
    if not definitions[name].get("parameters"):
        return "It is the hosts' default line already, so there is nothing to enforce."
    return None


def _weakens_unseen(token: str) -> bool:
    """Some switches have no status, and those for KVM have none until it is in use."""
    setting = Lookup().setting(token)
    if setting is None or setting.name == "nosmt":
        return False
    switches_off = setting.value in (FLAG, "off", "never") or not set(setting.modifiers).isdisjoint(ATTACK_VECTORS)
    return switches_off and setting.parameter.vulnerability in (None, "l1tf", "itlb_multihit")


def _outranked(candidate: Json, chosen: Json) -> str:
    gain = f"It is allowed and {wording.percent(candidate['gain_percent'])} faster than {candidate['reference']}"
    if candidate["opens"] and not chosen["opens"]:
        return f"{gain}, but gives up protection that {chosen['profile']} keeps."
    return f"{gain}, which is less than {chosen['profile']} gains."


def _safer_alternative(chosen: Json, allowed: list[Json]) -> list[str]:
    """Among profiles that are equally fast, noise picks the fastest, and nobody should give up protection for that."""
    given_up = {item["name"]: item["title"] for item in chosen["opens"]}
    for other in sorted(allowed, key=lambda one: len(one["opens"])):
        opened = {item["name"] for item in other["opens"]}
        best_case = mean([row["interval_percent"][1] for row in other["rows"]])
        if opened < set(given_up) and best_case >= chosen["gain_percent"]:
            kept = listing([title for name, title in given_up.items() if name not in opened], 7)
            return [
                f"'{other['profile']}' may be as fast, since its 95% interval reaches this gain, and it keeps the "
                f"protection against {kept}. Consider it first."
            ]
    return []


def _proposal(cohort: Cohort, chosen: Json, results: Results) -> Json:
    name = chosen["profile"]
    hosts = [series.host for series in cohort.members if name in series.observed]
    has_policy = any(one.objections is not None for one in cohort.observed(name))
    # A policy is asked about a profile only on the hosts that booted it.
    if not has_policy:
        alike = cohort.members[0].facts.get("vulnerabilities")
        hosts += [host.name for host in cohort.unmeasured if host.facts.get("vulnerabilities") == alike]
    gains = listing([f"{wording.percent(row['change_percent'])}" for row in chosen["rows"]])
    rule = "that the policy allows" if chosen["opens"] else "that keeps every vulnerability's state"
    titles = listing([item["title"] for item in chosen["opens"]], 7)
    price = f", and gives up protection: {titles}" if titles else ""
    proposal = {
        "cohort": cohort.name,
        "profile": name,
        "reason": (
            f"Recommended: '{name}', the fastest measured profile {rule}. It is {gains} faster than "
            f"'{cohort.reference}' for {wording.index_contents(chosen['rows'][0])}{price}."
        ),
        "parameters": list(cohort.profiles[name]["parameters"]),
        "hosts": sorted(hosts),
        "emulated": cohort.members[0].emulated,
        **{key: chosen[key] for key in ("gain_percent", "state_changes", "opens")},
        "cautions": _cautions(chosen, results, len(cohort.members) + len(cohort.unmeasured) - len(hosts)),
    }
    return {**proposal, "policy_fragment": policy_text([proposal])}


def _cautions(chosen: Json, results: Results, hosts_left_out: int) -> list[str]:
    cautions = []
    if chosen["state_changes"] and not chosen["opens"]:
        cautions.append("Another mechanism can be a weaker guarantee, so this is a security decision: read both lines.")
    own = [row for row in results.comparisons if row["profile"] == chosen["profile"] and row["primary"]]
    slower = sorted({row["workload"] for row in own if row["verdict"] == "slower"})
    if slower:
        cautions.append(f"It is slower for {listing(slower)}.")
    if any(row["confounded_hosts"] for row in chosen["rows"]):
        cautions.append("A confounder was flagged on the figures behind this.")
    if hosts_left_out:
        cautions.append(f"The rule leaves out {wording.count(hosts_left_out, 'host')} on which it was not checked.")
    return cautions
