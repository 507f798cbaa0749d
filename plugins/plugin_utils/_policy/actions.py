# SPDX-License-Identifier: GPL-3.0-or-later
"""What to do about a finding, in few words that are the same for every flaw that it cures."""

from collections.abc import Sequence
from typing import NamedTuple

from .._model.facts import Remedy
from .._model.policy import ActionKind


class Action(NamedTuple):
    kind: ActionKind
    text: str


REBOOT = Action("reboot", "reboot")
LOAD_MICROCODE = Action("microcode", "rebuild the initramfs, to load the newer microcode on disk")
UPDATE_MICROCODE = Action("microcode", "update the microcode package or the firmware")
UPDATE_FIRMWARE = Action("microcode", "update the firmware (BIOS)")
UPDATE_KERNEL = Action("kernel", "update the kernel")
AUDIT_HYPERVISOR = Action("hypervisor", "audit the physical host")
AUDIT_AS_ROOT = Action("none", "audit again as root")
ASK_VENDOR = Action("none", "ask the CPU's vendor")
NO_REMEDY = Action("none", "no remedy is known")
NOT_JUDGED = Action("none", "see why the policy could not be judged")

# By how a remedy of the facts begins.
_SHORTER = {
    "Load the newer microcode": LOAD_MICROCODE,
    "Update the microcode package": UPDATE_MICROCODE,
    "Update the kernel": UPDATE_KERNEL,
    "Only the hypervisor": AUDIT_HYPERVISOR,
    "Update the physical host's microcode": Action("hypervisor", "update the physical host's microcode and CPU flags"),
    "The status could not be read": AUDIT_AS_ROOT,
}


def editing(add: Sequence[str], remove: Sequence[str]) -> Action:
    steps = [f"{verb} {' '.join(sorted(tokens))}" for verb, tokens in (("remove", remove), ("add", add)) if tokens]
    return Action("parameter", " and ".join(steps))


def after_removing(tokens: Sequence[str], action: Action) -> Action:
    return Action(action.kind, f"{editing([], tokens).text}, and {action.text}") if tokens else action


def action_for(remedy: Remedy | None) -> Action:
    if not remedy:
        return NO_REMEDY
    text = remedy["text"]
    if remedy["kind"] == "parameter" and (remedy["add"] or remedy["remove"]):
        return editing(remedy["add"], remedy["remove"])
    if shorter := next((action for start, action in _SHORTER.items() if text.startswith(start)), None):
        return after_removing(remedy["remove"], shorter)
    return NO_REMEDY if remedy["kind"] == "none" else Action(remedy["kind"], text[:1].lower() + text[1:].rstrip("."))
