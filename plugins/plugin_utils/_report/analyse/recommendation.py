# SPDX-License-Identifier: GPL-3.0-or-later
"""The profile to run on a cohort, and the policy that would enforce it."""

from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils._kernel.catalogue import Catalogue
from ....module_utils._kernel.facts import mitigation_state
from ....module_utils._secrets import MASK
from ..._model.report import Comparison, Contrast, Protection, Recommendation
from ..._policy.draft.writer import policy_yaml
from ..._statistics.estimates import mean
from .. import wording
from ..model import Cohort, Observed, collected
from ..wording import listing
from .comparisons import Results, compare
from .protection import OWN_SETTINGS, contrast, describe, weakened


class _Candidate(NamedTuple):
    profile: str
    contrast: Contrast
    opens: list[Protection]
    rows: list[Comparison]
    parameters: list[str]
    lowering: list[str]
    gain_percent: float
    figures: str


def recommend(
    cohort: Cohort, contrasts: list[Contrast], results: Results, margin: float, catalogue: Catalogue
) -> Recommendation:
    candidates = [_candidate(cohort, one, results, catalogue) for one in contrasts]
    candidates.sort(key=lambda one: (bool(one.opens), -one.gain_percent))
    obstacles = {one.profile: _obstacle(cohort, one) or _doubt(cohort, one, results) for one in candidates}
    allowed = [one for one in candidates if not obstacles[one.profile]]
    chosen = _choose(cohort, allowed, margin) if allowed else None
    reason = f"No change is recommended: no profile is both allowed and shown to beat '{cohort.reference}'."
    if candidates and not any(row["category"] == "application" for row in results.comparisons):
        reason = f"No change is recommended, since no application was measured. {wording.HOW_TO_MEASURE_APPLICATIONS}"
    if cohort.method != "boots":
        reason = wording.NO_ADVICE[cohort.method]
    advice: Recommendation = {
        "cohort": cohort.name,
        "profile": chosen.profile if chosen else None,
        "reason": _why(cohort, chosen, is_fastest=chosen is allowed[0]) if chosen else reason,
        "parameters": list(chosen.parameters) if chosen else [],
        "hosts": _covered_hosts(cohort, chosen.profile) if chosen else [],
        "policy_fragment": None,
        "gain_percent": chosen.gain_percent if chosen else None,
        "state_changes": chosen.contrast["state_changes"] if chosen else [],
        "opens": chosen.opens if chosen else [],
        "cautions": [],
        "emulated": cohort.emulated,
        "passed_over": [
            {"profile": one.profile, "reason": obstacles[one.profile] or _outranked(one, chosen or one)}
            for one in candidates
            if one is not chosen
        ],
    }
    advice["policy_fragment"], advice["cautions"] = policy_text([advice]), list(_cautions(cohort, advice))
    return advice


def policy_text(recommendations: list[Recommendation]) -> str | None:
    """One policy for all that recommend something. A host that two experiments disagree on is left out."""
    chosen = [one for one in recommendations if one["profile"]]
    wishes = collected((host, tuple(one["parameters"])) for one in chosen for host in one["hosts"])
    disputed = {host for host, own in wishes.items() if len(set(own)) > 1}
    rules = [
        {"name": f"{one['profile']} on {one['cohort']}", "hosts": hosts, "parameters": list(one["parameters"])}
        for one in chosen
        if (hosts := [host for host in one["hosts"] if host not in disputed])
    ]
    if not rules:
        return None
    # A host that no rule covers would fail as unjudged.
    rules.append({"name": "every other host, with no demands"})
    return policy_yaml([wording.EMULATED] if any(one["emulated"] for one in chosen) else [], rules)


def _objections(observed: list[Observed]) -> list[str]:
    return sorted({text for one in observed for text in one.objections or ()})


def _candidate(cohort: Cohort, relation: Contrast, results: Results, catalogue: Catalogue) -> _Candidate:
    name = relation["profile"]
    rows = results.applications(name)
    parameters = cohort.profiles[name].get("parameters") or []
    opens = {item["name"]: item for item in relation["opens"]}
    # The reference need not be what the hosts run, and protection must be kept against both.
    for observed in cohort.observed(name)[:1]:
        for opened in weakened(_default_boot(cohort), observed):
            opens.setdefault(opened, describe(cohort, opened))
    lowering = list(filter(catalogue.lowers_protection, parameters))
    gain = round(mean([row["change_percent"] for row in rows]), 4) if rows else 0.0
    figures = wording.in_figures(results.behind(rows[0])) if len(rows) == 1 else ""
    return _Candidate(name, relation, list(opens.values()), rows, parameters, lowering, gain, figures)


def _default_boot(cohort: Cohort) -> Observed:
    facts, exposure = cohort.members[0].facts, {name: one["state"] for name, one in cohort.vulnerabilities.items()}
    return Observed(mitigation_state(facts) if facts and exposure else {}, exposure, None, None)


def _obstacle(cohort: Cohort, candidate: _Candidate) -> str | None:
    """Why the profile cannot become a rule, whatever it gains."""
    name = candidate.profile
    definitions, observed = cohort.members[0].plan["profiles"], cohort.observed(name)
    if candidate.contrast["relation"] == "identical":
        return f"It is identical to {cohort.reference} in mitigation state."
    if cohort.method != "boots":
        return "It was switched at run time, and a policy sets kernel parameters."
    if not observed or not all(one.exposure for one in observed):
        return "Its mitigation state was not recorded."
    if _objections(observed):
        return f"The policy forbids it: {_objections(observed)[0]}"
    if any(one.objections is None for one in observed):
        if candidate.opens:
            return "It gives up protection, and no policy was given that allows that."
        if candidate.lowering:
            tokens = listing(candidate.lowering)
            return f"With {tokens} it may give up protection that no status shows, and no policy was given."
    if cohort.design == "crossover" and (candidate.opens or candidate.lowering):
        # A crossover cannot run without an exception, so that the policy allows the profile says nothing.
        return "It gives up protection, and the exception that let it serve is no decision to keep it."
    if any(definitions[name].get(key) for key in OWN_SETTINGS):
        return "It does more than set kernel parameters, so a policy cannot enforce it."
    if any(definitions[cohort.reference].get(key) for key in OWN_SETTINGS):
        return f"Its gain may come from the other settings of {cohort.reference}, not from kernel parameters."
    if not candidate.parameters:
        return "It is the hosts' default kernel command line already, so there is nothing to enforce."
    if any(MASK in token for token in candidate.parameters):
        return "One of its parameters holds a password, which no report repeats. Write its rule yourself."
    return None


def _doubt(cohort: Cohort, candidate: _Candidate, results: Results) -> str | None:
    """Why the figures do not carry a rule."""
    name, rows = candidate.profile, candidate.rows
    own = [row for row in results.comparisons if row["profile"] == name and row["primary"]]
    if not rows:
        return f"No application was measured under it in every boot. {wording.HOW_TO_MEASURE_APPLICATIONS}"
    if any(row["confounded_hosts"] for row in own if row["category"] == "application"):
        return "A confounder was flagged on its figures. Remove the cause, and measure again."
    if reason := next(filter(None, map(wording.why_withheld, rows + own)), None):
        return f"There is no verdict. {reason}"
    if slower := sorted({row["workload"] for row in own if row["verdict"] == "slower"}):
        return f"It is slower for {listing(slower)}."
    if lost := _workloads_lost(cohort, name):
        return f"{listing(lost)} ran under {cohort.reference}, but gave no result under it."
    if any(row["verdict"] != "faster" for row in rows):
        return f"No overall gain is established ({listing(sorted({wording.words(row['verdict']) for row in rows}))})."
    return None


def _workloads_lost(cohort: Cohort, profile: str) -> list[str]:
    """Those that work under the reference on some host, and never under the profile on any."""
    boots = [boot for series in cohort.members for boot in series.boots]
    before, after = (
        {metric.workload for boot in boots if boot.profile == side for metric in boot.scores}
        for side in (cohort.reference, profile)
    )
    return sorted(before - after)


def _choose(cohort: Cohort, allowed: list[_Candidate], margin: float) -> _Candidate:
    """Among profiles that are equally fast, noise picks the fastest, and nobody should give up anything for that."""
    chosen = allowed[0]
    while True:
        cheaper = sorted((other for other in allowed if _price(other) < _price(chosen)), key=_price)
        as_fast = next((other for other in cheaper if not _beats(cohort, chosen, other, margin)), None)
        if as_fast is None:
            return chosen
        chosen = as_fast


def _price(candidate: _Candidate) -> tuple[int, int, int]:
    return len(candidate.opens), len(candidate.lowering), len(candidate.parameters)


def _beats(cohort: Cohort, one: _Candidate, other: _Candidate, margin: float) -> bool:
    results = compare(cohort, [contrast(cohort, other.profile, one.profile)], margin).deciding()
    return {row["verdict"] for row in results.applications(one.profile)} == {"faster"}


def _outranked(candidate: _Candidate, chosen: _Candidate) -> str:
    gain = f"It is allowed and {wording.percent(candidate.gain_percent)} faster than {candidate.contrast['reference']}"
    if candidate.opens and not chosen.opens:
        return f"{gain}, but gives up protection that {chosen.profile} keeps."
    if candidate.gain_percent > chosen.gain_percent:
        return f"{gain}, but its lead over {chosen.profile}, which changes less, may be noise."
    return f"{gain}, which is less than {chosen.profile} gains."


def _covered_hosts(cohort: Cohort, profile: str) -> list[str]:
    hosts = [series.host for series in cohort.members if profile in series.observed]
    # A policy is asked about a profile only on the hosts that booted it.
    if all(one.objections is None for one in cohort.observed(profile)):
        usual = cohort.vulnerabilities
        hosts += [host.name for host in cohort.unmeasured if host.facts and host.facts["vulnerabilities"] == usual]
    return sorted(hosts)


def _why(cohort: Cohort, chosen: _Candidate, is_fastest: bool) -> str:
    gains = listing([wording.percent(row["change_percent"]) for row in chosen.rows])
    rule = "that the policy allows" if chosen.opens else "that keeps every vulnerability's state"
    rank = f"the fastest measured profile {rule}" if is_fastest else "since no faster profile leads by more than noise"
    price = f", and gives up protection: {wording.titles(chosen.opens)}" if chosen.opens else ""
    return (
        f"Recommended: '{chosen.profile}', {rank}. It is {gains} faster than "
        f"'{cohort.reference}' for {wording.index_contents(chosen.rows[0])}{wording.bracketed(chosen.figures)}{price}."
    )


def _cautions(cohort: Cohort, advice: Recommendation) -> Iterator[str]:
    if advice["state_changes"] and not advice["opens"]:
        yield "Another mechanism can be a weaker guarantee, so this is a security decision: read both status texts."
    if advice["profile"] and (left_out := cohort.size - len(advice["hosts"])):
        yield f"The rule leaves out {wording.count(left_out, 'host')} on which it was not checked."
    if objections := _objections(cohort.observed(cohort.reference)):
        yield f"The policy does not allow {cohort.reference} itself: {objections[0]}"
