# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a status line shows a required mechanism, through the kernel's changes of wording."""

from __future__ import annotations

import re

_WORDINGS = (
    (r"\b(full (generic )?)?retpolines?\b", "retpoline"),
    (r"\b(enhanced( / automatic)?|automatic|auto) ?ibrs\b", "eibrs"),
    (r"\bstuffing( rsb)?\b", "stuff"),
    (r"\buntrained return thunk\b", "unret"),
    (r"\bsafe ret\b", "safe-ret"),
)

# The mechanisms that one parameter chooses between.
_PARAMETERS = {
    "spectre_v2": {"retpoline": "spectre_v2=retpoline", "ibrs": "spectre_v2=ibrs", "eibrs": "spectre_v2=eibrs"},
    "retbleed": {"stuff": "retbleed=stuff", "unret": "retbleed=unret", "ibpb": "retbleed=ibpb"},
    "spec_rstack_overflow": {"safe-ret": "spec_rstack_overflow=safe-ret", "ibpb": "spec_rstack_overflow=ibpb"},
    "tsx_async_abort": {"tsx disabled": "tsx=off"},
    "spec_store_bypass": {"speculative store bypass disabled": "spec_store_bypass_disable=on"},
}
# The kernel can show both at once.
_COMPATIBLE = ({"eibrs", "ibrs"}, {"eibrs", "retpoline"})
# These go on to name a weaker mode: "IBPB on VMEXIT only" is not "IBPB".
_WEAKER = r" (on vmexit only|via prctl)"


def shows(status: str, mechanism: str) -> bool:
    """The mechanism must be in the status line's first field, or be the whole of a later one.

    A plain search would find IBRS in "Retpolines; IBRS_FW", and IBPB in "IBPB: disabled".
    """
    first, *later = _fields(status)
    # Enhanced IBRS is IBRS that stays on.
    first = first.replace("eibrs", "eibrs + ibrs") if "eibrs" not in _plain(mechanism) else first
    return all(
        field in later or re.search(rf"(?<!\w)(?<!no ){re.escape(field)}(?!\w|{_WEAKER})", first)
        for field in _fields(mechanism)
    )


def parameter_for(vulnerability: str, mechanism: str) -> str | None:
    return _PARAMETERS.get(vulnerability, {}).get(_plain(mechanism))


def rival_parameters(vulnerability: str, choices: list[str]) -> list[str]:
    """The parameters that select something other than each of these mechanisms."""
    return [
        token
        for mechanism, token in _PARAMETERS.get(vulnerability, {}).items()
        if all(exclude_each_other(vulnerability, mechanism, choice) for choice in choices)
    ]


def exclude_each_other(vulnerability: str, one: str, other: str) -> bool:
    pair = {_plain(one), _plain(other)}
    choices = set(_PARAMETERS.get(vulnerability, ())) | ({"ibrs", "eibrs"} if vulnerability == "retbleed" else set())
    return len(pair) == 2 and pair <= choices and pair not in _COMPATIBLE


def _plain(status: str) -> str:
    status = re.sub(r"^(kvm: )?mitigation: ", "", " ".join(status.lower().split()))
    for pattern, word in _WORDINGS:
        status = re.sub(pattern, word, status)
    return status


def _fields(status: str) -> list[str]:
    return re.split(r" ?[;,] ?", _plain(status))
