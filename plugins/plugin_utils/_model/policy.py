# SPDX-License-Identifier: GPL-3.0-or-later
"""A policy as it is once loaded, what it says of a host, and the change that it asks for."""

from typing import Literal, TypedDict

# From best to worst. A host has the worst status among its findings, so enforcement makes a fixable one pass.
PolicyStatus = Literal["compliant", "excepted", "pending_reboot", "drift", "fixable", "unjudged", "not_fixable"]
# In the order of action: the easiest first.
ActionKind = Literal["parameter", "reboot", "microcode", "kernel", "hypervisor", "none"]
RequiredState = Literal["mitigated", "partial", "not_affected", "any"]


class _Requirement(TypedDict):
    state: RequiredState
    mechanism: list[str]


class Requirement(_Requirement, total=False):
    cves: list[str]


class Audience(TypedDict):
    hosts: list[str]
    groups: list[str]


class _Rule(Audience):
    name: str
    description: str
    parameters: list[str]
    forbid: list[str]
    require: dict[str, Requirement]
    smt: Literal["off"] | None
    # The least revision: one for all CPUs, or one for each family-model-stepping.
    microcode: str | dict[str, str] | None


class Rule(_Rule, total=False):
    where: str
    ids: list[str]  # What standards call the rule.


class PolicyException(Audience):
    allow: list[str]
    rules: list[str]
    reason: str
    approved_by: str
    expires: str
    trials_only: bool


class Policy(TypedDict):
    name: str
    description: str
    rules: list[Rule]
    exceptions: list[PolicyException]


class _FindingExtras(TypedDict, total=False):
    ids: list[str]
    kind: ActionKind
    action: str


class Finding(_FindingExtras):
    # None where a report could not judge a stored record.
    rule: str | None
    subject: str
    status: PolicyStatus
    reason: str


ExpiryState = Literal["in_force", "expiring", "expired"]


class Expiry(TypedDict):
    """Of an exception that addresses the host."""

    subject: str
    approved_by: str
    expires: str
    state: ExpiryState


class _VerdictExtras(TypedDict, total=False):
    expiries: list[Expiry]
    ids: dict[str, list[str]]  # Of the rules that apply and have any.


class Verdict(_VerdictExtras):
    status: PolicyStatus
    passes: bool
    boot_unread: bool
    rules: list[str]
    # Only those that are not compliant.
    findings: list[Finding]
    warnings: list[str]


# A parameter that enforcement added: the demands that it serves, and the parameters that it replaced.
ManagedParameter = TypedDict("ManagedParameter", {"for": list[str], "displaced": list[str]})
Managed = dict[str, ManagedParameter]


class BoundChange(TypedDict):
    """As much of a change as a digest binds."""

    before: str
    after: str
    write: bool
    reboot: bool
    activates: list[str]


class _ChangeExtras(TypedDict, total=False):
    # What is installed and not running, where only that calls for the reboot.
    activates: list[str]


class WantedChange(_ChangeExtras):
    before: str
    after: str
    add: list[str]
    remove: list[str]
    managed: Managed
    write: bool
    reboot: bool
    reasons: list[str]
