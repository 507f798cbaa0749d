# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's state for each flaw that no status file reports. It needs only facts, so stored ones do for a new flaw."""

import functools
from typing import NamedTuple, cast

from ....module_utils._kernel import advisory as lists
from ....module_utils._kernel.advisory import Advisory, Standing
from ....module_utils._kernel.lookup import Lookup
from ....module_utils._kernel.vulnerabilities import AMD, ARCHITECTURES
from ..._model.facts import Cpu, Facts, State
from .. import actions
from ..actions import Action


class Assessment(NamedTuple):
    state: State
    text: str
    action: Action | None = None
    needed: int | None = None
    """The least microcode revision that keeps a mitigated host so."""


class _Evidence(NamedTuple):
    """All that a state depends on. Like hosts have equal ones."""

    architecture: str | None
    vendor: str | None
    identity: lists.Identity | None
    flags: tuple[str, ...]
    bugs: tuple[str, ...] | None
    guest: bool
    smt: bool | None
    running: int | None
    firmware: int | None
    on_disk: int | None
    loader_off: tuple[str, ...]
    log: tuple[str, ...]
    log_is_whole: bool
    status_files: tuple[str, ...]

    @property
    def cpu(self) -> Cpu:
        numbers = dict(zip(("family", "model", "stepping"), self.identity or (None, None, None), strict=True))
        return cast(Cpu, {"vendor": self.vendor, "flags": self.flags, **numbers})


def assess(facts: Facts, catalogue: Lookup) -> dict[str, Assessment]:
    """Without the flaws of other vendors and architectures. Like hosts share the result, so do not change it."""
    return _assess_all(_evidence(facts, catalogue), catalogue)


def assess_with_fixes(facts: Facts, catalogue: Lookup) -> tuple[dict[str, Assessment], list[str] | None]:
    """With the fact microcode.missing_fixes by today's catalogue."""
    host = _evidence(facts, catalogue)
    return _assess_all(host, catalogue), _missing_fixes(host, catalogue) if host.running and not host.guest else None


@functools.lru_cache(maxsize=1024)
def _missing_fixes(host: _Evidence, catalogue: Lookup) -> list[str]:
    return lists.missing_fixes(catalogue.advisories, host.cpu, host.running)


def _number(revision: str | None) -> int | None:
    return int(revision, 16) if revision else None


def _evidence(facts: Facts, catalogue: Lookup) -> _Evidence:
    cpu, microcode, log = facts["cpu"], facts["microcode"], facts["kernel"].get("log") or []
    lines = [one.log_line for one in catalogue.advisories.values() if one.log_line] if log else []
    tokens = (facts["kernel"]["cmdline"] or "").split()
    stopping = (token for token in tokens if "ucode" in token and catalogue.canonical(token) == "dis_ucode_ldr")
    return _Evidence(
        facts["architecture"] if facts["architecture"] in ARCHITECTURES else None,
        cpu["vendor"],
        lists.identity(cpu),
        tuple(cpu.get("flags") or ()),
        None if (bugs := cpu.get("bugs")) is None else tuple(bugs),
        facts["virtual"]["guest"],
        facts["smt"]["active"],
        _number(microcode["running"]),
        _number(microcode["firmware"]),
        _number(microcode["on_disk"]),
        tuple(stopping),
        tuple(wanted for wanted in lines if any(wanted in line for line in log)),
        # The kernel names the machine before it sets the CPU up. Facts without `bugs` kept fewer of its lines.
        facts["architecture"] == "x86" and "bugs" in cpu and any(line.startswith("DMI: ") for line in log),
        tuple(name for name, entry in facts["vulnerabilities"].items() if entry["text"]),
    )


@functools.lru_cache(maxsize=1024)
def _assess_all(host: _Evidence, catalogue: Lookup) -> dict[str, Assessment]:
    if not host.architecture or (host.architecture == "x86" and not host.vendor):
        unread = Assessment("unknown", "The CPU is unknown.", actions.AUDIT_AS_ROOT)
        return dict.fromkeys(catalogue.advisories, unread)
    rows = catalogue.advisories.items()
    return {name: _assess(one, host) for name, one in rows if lists.concerns(one, host.architecture, host.vendor)}


def _assess(advisory: Advisory, host: _Evidence) -> Assessment:
    # A fix that must come with the firmware does not count if only the kernel loaded it.
    revision = (host.firmware if advisory.needs_firmware else None) or host.running
    # Other designers of Arm cores have part numbers of their own.
    is_listable = host.architecture == "x86" or host.vendor == "ARM"
    found = lists.standing(advisory, host.cpu, revision) if is_listable else Standing(lists.UNLISTED)
    if found.verdict == lists.UNAFFECTED and _shows_its_model(advisory, host):
        return Assessment("not_affected", "This CPU is not affected.")
    if host.guest:
        return _in_guest(advisory, host, found)
    if found.verdict == lists.FIXED:
        return Assessment("mitigated", "The running microcode has the fix.", needed=found.needed)
    if advisory.log_line in host.log or advisory.bug in (host.bugs or ()):
        return _by_kernel(advisory, host)
    if found.verdict == lists.UNLISTED:
        text = "The advisory says nothing certain of this CPU. Vendors leave out those that they no longer assess."
        return Assessment("unknown", text, actions.ASK_VENDOR)
    if found.verdict == lists.UNDECIDED:
        text = "The running microcode cannot be compared with the revisions that the advisory names."
        return Assessment("unknown", text, actions.ASK_VENDOR)
    return _without_fix(advisory, host, found.needed)


def _shows_its_model(advisory: Advisory, host: _Evidence) -> bool:
    """An x86 hypervisor can pass its CPU off as an older one. Only AMD's families tell which ones are newer."""
    if not host.guest or host.architecture != "x86":
        return True
    last_affected = max((lists.bounds(pattern)[0][1] for pattern in advisory.affected), default=0)
    return host.vendor == AMD and host.identity is not None and host.identity[0] > last_affected


def _in_guest(advisory: Advisory, host: _Evidence, found: Standing) -> Assessment:
    # The hypervisor's kernel does not do for its guests what they must do at their own boundaries.
    if advisory.bug and found.verdict == lists.LACKING and _kernel_lacks_it(advisory, host):
        return Assessment("vulnerable", "The guest's own kernel has no mitigation.", actions.UPDATE_KERNEL)
    text = "A guest cannot see the physical CPU, its microcode or what the hypervisor does."
    return Assessment("unknown", text, actions.AUDIT_HYPERVISOR)


def _by_kernel(advisory: Advisory, host: _Evidence) -> Assessment:
    if not advisory.needs_smt_off or host.smt is False:
        return Assessment("mitigated", "The kernel mitigates it.")
    if host.smt is None:
        return Assessment("unknown", "The kernel does not report whether SMT is on.", actions.UPDATE_KERNEL)
    text = "The kernel mitigates it, but not between sibling threads."
    return Assessment("partial", text, actions.editing(["nosmt"], []))


def _kernel_lacks_it(advisory: Advisory, host: _Evidence) -> bool:
    """Whether the kernel surely does not work round the flaw."""
    if advisory.older_file and host.status_files and advisory.older_file not in host.status_files:
        return True
    if advisory.bug:
        return host.bugs is not None and advisory.bug not in host.bugs
    return advisory.log_line not in host.log and (host.log_is_whole or not advisory.log_line)


def _without_fix(advisory: Advisory, host: _Evidence, needed: int | None) -> Assessment:
    has_fallback = advisory.log_line or advisory.bug
    lack = f"The fix is in microcode {needed:#x}." if needed else "No microcode is known to fix this CPU."
    if advisory.microcode_flag:
        lack = f"The microcode lacks {advisory.microcode_flag.upper()}, which came with the fix."
    action = _action(advisory, host, needed)
    if _kernel_lacks_it(advisory, host):
        return Assessment("vulnerable", f"{lack} The kernel has no mitigation." if has_fallback else lack, action)
    text = f"{lack} These facts do not show whether the kernel mitigates it: its boot log may be closed or overwritten."
    return Assessment("unknown", text, action if needed else actions.AUDIT_AS_ROOT)


def _action(advisory: Advisory, host: _Evidence, needed: int | None) -> Action:
    if advisory.needs_firmware:
        return actions.UPDATE_FIRMWARE
    if not (needed or advisory.microcode_flag):
        return actions.UPDATE_KERNEL if advisory.log_line or advisory.bug else actions.ASK_VENDOR
    is_on_disk = needed and (host.on_disk or 0) >= needed
    return actions.after_removing(host.loader_off, actions.LOAD_MICROCODE if is_on_disk else actions.UPDATE_MICROCODE)
