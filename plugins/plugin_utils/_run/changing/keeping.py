# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a host can keep its trial running, as far as planning can tell. The host checks again when it comes to it."""

from ....module_utils._trial.self_reset import failure_tokens
from ....module_utils._trial.switch import KEXEC
from ..._model.records import IntentRecord
from ..context import HostContext


def with_keeping(host: HostContext, intent: IntentRecord) -> IntentRecord:
    if not (host.settings["keep_trial"] and "candidate" in intent["purposes"]):
        return intent
    if obstacle := _obstacle(host, intent):
        return intent | {"notes": [*intent["notes"], f"The trial is not kept running, since {obstacle}."]}
    return intent | {"keep_trial": True}


def _obstacle(host: HostContext, intent: IntentRecord) -> str | None:
    if intent.get("boot_method") == KEXEC:
        return "kexec does not show that the boot loader can start the new line"
    # What the host has now is all that a kept trial can go back to.
    if failure_tokens(intent["after"]) != failure_tokens(host.survey["facts"]["kernel"]["cmdline"] or ""):
        return "the new line has other panic or watchdog parameters than the running one"
    return host.survey["runs"]["watchdog_stays"]
