# SPDX-License-Identifier: GPL-3.0-or-later
"""Which hosts a canary stands for, and the reboots that they are spared once it has passed."""

import hashlib
import json

from ..._model.records import ArrivedRecord, AskedRecord, ClaimedRecord, IntentRecord, Purpose
from ..context import HostContext


def needs_reboot(intent: IntentRecord) -> bool:
    return intent["reboot"] and not intent["staged"]


def kind_of(host: HostContext) -> str:
    """Hosts of a kind make the same change in the same way, on the same boot stack and kernels, in one cohort."""
    intent, boot = host.history.intent, host.survey["boot"]
    kernels = host.survey["facts"]["kernel"]["release"], boot["default_kernel"]
    change = intent["add"], intent["remove"], intent.get("activates"), intent["purposes"], intent.get("boot_method")
    return hashlib.sha256(json.dumps([intent["cohort"], boot["stack"], kernels, change]).encode()).hexdigest()[:16]


def passed_kinds(host: HostContext) -> dict[str, list[str]]:
    return host.scratch.passed_kinds.find() or {}


def has_passed(host: HostContext) -> bool:
    """Whether a canary of the host's kind has, in this run or an earlier one under the same approval."""
    return kind_of(host) in passed_kinds(host)


def units_upset_by_reboots(host: HostContext) -> list[str]:
    """What the canary's harmless trial showed, for a host that makes none."""
    return passed_kinds(host).get(kind_of(host), [])


def purposes(intent: IntentRecord, after_canary: bool) -> list[Purpose]:
    """Whether kexec works depends on each host's own devices, so no canary spares a host that proof."""
    is_spared = after_canary and intent.get("boot_method") != "kexec"
    return [purpose for purpose in intent["purposes"] if not (is_spared and purpose == "proof")]


def keeps_trial(intent: IntentRecord, after_canary: bool) -> bool:
    return after_canary and intent.get("keep_trial", False)


def reboots(intent: IntentRecord, after_canary: bool) -> int:
    return len(purposes(intent, after_canary)) - keeps_trial(intent, after_canary) if needs_reboot(intent) else 0


def note_passed(canaries: list[HostContext]) -> None:
    """A kind has passed if one of its canaries has finished, and none has failed."""
    passed = passed_kinds(canaries[0])
    for host in canaries:
        if host.history.finished:
            upset = {unit for record in host.history.all(ArrivedRecord) for unit in record.get("known_units", ())}
            passed[kind_of(host)] = sorted(upset - set(host.history.all(ClaimedRecord)[0]["known_units"]))
    canaries[0].scratch.passed_kinds.put(passed)
    forget_failed(canaries)


def forget_failed(hosts: list[HostContext]) -> None:
    """A kind on which the change has failed needs a canary again. One host's refused drain says nothing of it."""
    tried = (host for host in hosts if host.history.last(IntentRecord) and host.history.last(AskedRecord))
    failed = {kind_of(host) for host in tried if host.history.failures or host.history.has_failed}
    if failed & (passed := passed_kinds(hosts[0])).keys():
        hosts[0].scratch.passed_kinds.put({kind: passed[kind] for kind in passed if kind not in failed})
