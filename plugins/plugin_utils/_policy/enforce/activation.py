# SPDX-License-Identifier: GPL-3.0-or-later
"""A reboot for the sake of microcode or a kernel that the policy needs, and that is installed but not running."""

import re
from dataclasses import replace

from ....module_utils._cmdline import contains
from ..._model.facts import BootFacts, Facts
from ..._model.policy import WantedChange
from ..actions import LOAD_MICROCODE, UPDATE_KERNEL
from ..contradictions import without_lapsed_parameters
from ..demands import Demand
from ..judge import judge
from ..situation import HostPolicy, Situation

# The other remedies of the kind "kernel" are a sysctl or a module's option.
_ANOTHER_KERNEL = re.compile(rf"{UPDATE_KERNEL.text}|update to a kernel|Use a current kernel")


def awaited(found: list[Demand], facts: Facts, boot: BootFacts, line: str) -> dict[str, list[Demand]]:
    """What a boot of the default entry with this line would start, each with the unmet demands that need it."""
    stuck, release, default = _stuck(found), facts["kernel"]["release"], boot.get("default_kernel")
    needs: dict[str, list[Demand]] = {}
    if default and release and _version(default) > _version(release):
        needs[f"Linux {default}"] = list(filter(_needs_kernel, stuck))
    # The kernel loads microcode from its initramfs, so booting the same one again would load nothing new.
    if (boot.get("has_new_files") or default not in (None, release)) and not contains(line, "dis_ucode_ldr"):
        needs[f"microcode {facts['microcode']['on_disk']}"] = list(filter(_needs_microcode, stuck))
    return {what: demands for what, demands in needs.items() if demands}


def not_running(facts: Facts, boot: BootFacts) -> list[str]:
    """By the same names, whether or not a policy needs them."""
    kernel, microcode = boot["default_kernel"], facts["microcode"]
    names = [f"Linux {kernel}"] if kernel != facts["kernel"]["release"] else []
    return names + ([f"microcode {microcode['on_disk']}"] if microcode["on_disk"] != microcode["running"] else [])


def with_activation(change: WantedChange, policy: HostPolicy, facts: Facts, boot: BootFacts) -> WantedChange:
    if change["reboot"]:
        return change
    needs = awaited(judge(_situation(policy, facts)), facts, boot, change["after"])
    reasons = [
        f"'{one.rule}' {one.wording}, and {what} is installed but not running." for what in needs for one in needs[what]
    ]
    if not reasons:
        return change
    return change | {"reboot": True, "activates": list(needs), "reasons": change["reasons"] + reasons}


def in_vain(policy: HostPolicy, facts_before: Facts, facts_after: Facts, activates: list[str]) -> list[str]:
    """Why the reboot has not helped, if it has not. What it leaves for a parameter to do is the next run's work."""
    host = _situation(policy, facts_before)
    needed = [_key(one) for one in _stuck(judge(host)) if _needs_kernel(one) or _needs_microcode(one)]
    left = {_key(one): one for one in _stuck(judge(replace(host, facts=facts_after)))}
    if not needed or not left.keys() >= set(needed):
        return []
    demand, kernel, microcode = left[needed[0]], facts_after["kernel"], facts_after["microcode"]
    return [
        f"The reboot was to activate {' and '.join(activates)}, and has not helped: the host runs Linux "
        f"{kernel['release']} with microcode {microcode['running'] or 'unknown'}. "
        f"The rule '{demand.rule}' {demand.wording}. {demand.problem}"
    ]


def _situation(policy: HostPolicy, facts: Facts) -> Situation:
    return without_lapsed_parameters(policy.situation(facts, {}))


def _stuck(found: list[Demand]) -> list[Demand]:
    """What fails the host, and no parameter can meet."""
    return [one for one in found if one.problem and not (one.edit or one.exception or one.tolerated_by)]


def _needs_kernel(demand: Demand) -> bool:
    return demand.action is not None and bool(_ANOTHER_KERNEL.search(demand.action.text))


def _needs_microcode(demand: Demand) -> bool:
    return demand.action == LOAD_MICROCODE


def _key(demand: Demand) -> tuple[str, ...]:
    return demand.rule, demand.kind, demand.subject, demand.wording


def _version(release: str) -> list[tuple[int, int | str]]:
    """As package managers order them: a number is later than a word."""
    return [(1, int(part)) if part.isdigit() else (0, part) for part in re.findall(r"[0-9]+|[A-Za-z]+", release)]
