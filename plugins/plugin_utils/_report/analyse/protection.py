# SPDX-License-Identifier: GPL-3.0-or-later
"""How two profiles differ in protection, going by what the kernel reported under each."""

from ....module_utils._kernel.mechanisms import gaps, steps_down
from ....module_utils._workloads.speculation import PROTECTIONS
from ..._model.report import Contrast, Protection
from ..model import Cohort, Observed

SAFE_STATES = ("not_affected", "mitigated")
_AFTER_BOOT = ("before", "workload_options")
OWN_SETTINGS = ("kernel", "remove", *_AFTER_BOOT)
"""What a profile can carry besides parameters."""

_RANK = {"not_affected": 3, "mitigated": 3, "partial": 2, "unknown": 1, "unreported": 1, "vulnerable": 0}
_SWITCHES = {"pti": "page-table isolation", "smt": "SMT being off"} | {
    f"process_{name}": f"{name.replace('_', ' ')}, for the workload's own processes" for name in PROTECTIONS
}
_GUARDING = {"pti": "on", "smt": "off"} | {f"process_{name}": one.shown["on"] for name, one in PROTECTIONS.items()}


def contrast(cohort: Cohort, reference: str, profile: str) -> Contrast:
    """The profile's `relation` to the reference, what it `opens` and `closes`, and the status texts that differ."""
    relation = cohort.members[0].plan["relations"].get(profile, "unknown")
    result = Contrast(reference=reference, profile=profile, opens=[], closes=[], state_changes=[], relation=relation)
    ones, others = cohort.observed(reference), cohort.observed(profile)
    if not (ones and others):
        return result
    before, after = ones[0], others[0]
    result["state_changes"] = [
        {"name": name, "reference": before.state.get(name), "profile": after.state.get(name)}
        for name in sorted({*before.state, *after.state})
        if before.state.get(name) != after.state.get(name)
    ]
    opens, closes = weakened(before, after), weakened(before=after, after=before)
    result["opens"], result["closes"] = ([describe(cohort, name) for name in names] for names in (opens, closes))
    definitions = cohort.members[0].plan["profiles"]
    settings = [[definitions[name].get(key) for key in _AFTER_BOOT] for name in (reference, profile)]
    kernels = [one.kernel or definitions[name].get("kernel") for one, name in ((before, reference), (after, profile))]
    if opens or closes:
        relation = "mixed" if opens and closes else "less_protected" if opens else "more_protected"
    elif result["state_changes"]:
        relation = "other_mechanism"
    else:
        relation = "identical" if settings[0] == settings[1] and kernels[0] == kernels[1] else "other_settings"
    return {**result, "relation": relation}


def weakened(before: Observed, after: Observed) -> list[str]:
    """The vulnerabilities that are worse off afterwards; failing those, the general defences that were dropped."""
    names = [
        name
        for name, state in before.exposure.items()
        if _RANK.get(after.exposure.get(name, "unknown"), 1) < _RANK.get(state, 1)
        or (state == after.exposure.get(name) and gaps(name, after.state) - gaps(name, before.state))
        or steps_down(before.state.get(name, ""), after.state.get(name, ""))
    ]
    dropped = [name for name, word in _GUARDING.items() if before.state.get(name) == word]
    return sorted(names) or [name for name in dropped if after.state.get(name) not in (_GUARDING[name], "unknown")]


def describe(cohort: Cohort, name: str) -> Protection:
    if known := cohort.vulnerabilities.get(name):
        return {"name": name, "title": known.get("title") or name, "cves": known.get("cves") or []}
    return {"name": name, "title": _SWITCHES.get(name, name), "cves": []}
