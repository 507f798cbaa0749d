# SPDX-License-Identifier: GPL-3.0-or-later
"""A study's profile that has no parameters of its own, but those that enforcing the policy would give each host."""

from ...module_utils._errors import MitigationError
from .._model.facts import BootFacts, Facts
from .._model.settings import Profile, Study
from .._policy.enforce.change import wanted_change
from .._policy.evaluate import evaluate
from .._policy.situation import HostPolicy


def _compliant_profile(policy: HostPolicy, facts: Facts, boot: BootFacts) -> Profile | str:
    """Or why there is nothing to measure."""
    try:
        change = wanted_change(policy, facts, boot, {})
    except MitigationError as error:
        return str(error)
    add, remove = change["add"], change["remove"]
    if not (add or remove):
        verdict = evaluate(policy, facts, boot)
        reasons = [finding["reason"] for finding in verdict["findings"][:2]] or ["The host already follows it."]
        return " ".join(["The policy would change nothing in the default boot entry.", *reasons])
    # What a new parameter replaces goes by itself.
    remove = [old for old in remove if not any(policy.catalogue.displaces(new, old) for new in add)]
    # Before a value, nosmt cannot be taken for a part of it.
    profile: Profile = {"parameters": sorted(add, key=lambda token: (token != "nosmt", token))}
    return {**profile, "remove": sorted(remove)} if remove else profile


def fill_from_policy(
    study: Study, profiles: dict[str, Profile], policy: HostPolicy | None, facts: Facts, boot: BootFacts
) -> dict[str, str]:
    """Completes such a profile among those planned for a host, or takes it out and says why."""
    name = study.get("from_policy")
    if not (name and policy and name in profiles):
        return {}
    found = _compliant_profile(policy, facts, boot)
    if isinstance(found, str):
        del profiles[name]
        return {name: found}
    profiles[name] = found
    return {}
