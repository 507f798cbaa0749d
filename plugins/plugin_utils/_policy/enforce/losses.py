# SPDX-License-Identifier: GPL-3.0-or-later
"""The protection that a change gives up, and what permits that, in sentences for the preview."""

from collections.abc import Iterator

from ..demands import Demand, to_enforce
from ..situation import Situation
from ..tokens import covers, difference, heeded, provides
from ..weakening import flaws_opened


def losses(before: str, after: str, reboot: bool, found: list[Demand], host: Situation) -> Iterator[str]:
    """A reboot also brings into effect what was changed in the default entry earlier, by whoever."""
    add, remove = difference(before, after)
    earlier_add, earlier_remove = difference(host.running_line, before) if reboot else ([], [])
    work = to_enforce(found)
    for token in dict.fromkeys(add + earlier_add):
        if token in heeded(after) and (host.catalogue.lowers_protection(token) or flaws_opened(token, host)):
            asking = [demand for demand in work if demand.asks_for(token, host.catalogue)]
            excepted = [demand for demand in found if token in demand.culprits]
            yield f"Protection is lost: {token} {_effect(token, host)}. {_permission(asking, excepted, token in add)}"
    for token in dict.fromkeys(remove + earlier_remove):
        if lost := _protection_of(token, heeded(after), host):
            asking = [demand for demand in work if demand.edit and token in demand.edit.remove]
            yield f"Protection is lost: {lost}. {_permission(asking, [], token in remove)}"


def _effect(token: str, host: Situation) -> str:
    reported = host.facts["vulnerabilities"]
    titles = [reported[name]["title"] for name in host.opened_by(token) if reported[name]["state"] != "not_affected"]
    if titles:
        return f"weakens the mitigation of {', '.join(titles)}"
    return "can weaken a mitigation, though no status shows it here"


def _protection_of(token: str, remaining: list[str], host: Situation) -> str | None:
    """What is lost with a token that leaves the line."""
    catalogue = host.catalogue
    setting = catalogue.as_kernel_reads(token)
    if not setting or any(provides(other, token, catalogue) for other in remaining):
        return None
    if covers("nosmt", token, catalogue) and not host.matching("nosmt", remaining):
        return f"without {token}, SMT comes back on"
    if catalogue.lowers_protection(token) or setting.value == "auto" or setting.name == "nosmt":
        return None
    flaw = setting.parameter.vulnerability
    return f"what {token} adds to the kernel's default" + (f" against {catalogue.flaw(flaw).title}" if flaw else "")


def _permission(asking: list[Demand], excepted: list[Demand], by_this_change: bool) -> str:
    permits = [f"the rule '{demand.rule}', which {demand.wording}" for demand in asking]
    permits += [
        f"the exception approved by {demand.exception['approved_by']} until {demand.exception['expires']}"
        for demand in excepted
        if demand.exception
    ]
    if permits:
        return f"Permitted by {', and by '.join(dict.fromkeys(permits))}."
    if by_this_change:
        return "It is part of a parameter that is removed because it lowers protection."
    return "No rule asks for that: the default boot entry was changed earlier, and the reboot brings it into effect."
