# SPDX-License-Identifier: GPL-3.0-or-later
"""Which tokens lower a vulnerability's state, for judging a line that has not been booted."""

import re
from typing import TYPE_CHECKING, List

from .boot import BootView, on_line
from .lookup import Lookup, Setting

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Facts, State

# Protection that no parameter takes away.
_IMMOVABLE = re.compile(r"TSX disabled|\(locked\)|VMX (disabled|unsupported)|EPT disabled|PTE Inversion$")
# No parameter causes it, whatever else mitigations=off opens.
_NO_SWITCH = "old_microcode"


def opened_by(token: str, facts: "Facts", catalogue: Lookup) -> List[str]:
    """The flaws against which the token gives up some protection, on a CPU that has them."""
    boot = BootView(on_line(facts, token), catalogue)
    return [name for name in facts["vulnerabilities"] if name != _NO_SWITCH and boot.tokens_weakening(name)]


def lowering(boot: BootView, name: str, required: str) -> List[str]:
    """The tokens on the boot's line that would take the flaw below the required state."""
    if name == _NO_SWITCH or _IMMOVABLE.search(boot.text(name)):
        return []
    fatal = ("vulnerable", "partial") if required == "mitigated" else ("vulnerable",)
    return [token for token in boot.tokens_weakening(name) if _state_with(boot.settings[token], name, boot) in fatal]


def _state_with(setting: Setting, name: str, boot: BootView) -> "State":
    has_bhi = name == "spectre_v2" and "BHI: " in boot.text(name) and "BHI: Not affected" not in boot.text(name)
    vectors_left = set(boot.flaw(name).vectors) - set(setting.modifiers)
    if setting.name == "spectre_bhi" or (setting.name == "mitigations" and setting.value != "off" and vectors_left):
        return "partial" if has_bhi else "mitigated"
    if name == "retbleed" and setting.value.startswith(("retpoline", "on")) and boot.tokens_meaning("retbleed=stuff"):
        return "mitigated"
    # L1TF's page-table inversion is unconditional.
    if name == "l1tf" or setting.name == "nospectre_bhb" or setting.value in ("vmexit", "ibpb-vmexit", "vm", "user"):
        return "partial"
    return "vulnerable"
