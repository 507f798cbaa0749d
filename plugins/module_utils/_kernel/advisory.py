# SPDX-License-Identifier: GPL-3.0-or-later
"""A flaw that no status file reports, and whether a CPU's microcode has its fix."""

from typing import TYPE_CHECKING, List, Mapping, NamedTuple, Optional, Sequence, Tuple

from .vulnerabilities import INTEL

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import Cpu

FIXED, LACKING, UNAFFECTED, UNLISTED, UNDECIDED = "fixed", "lacking", "unaffected", "unlisted", "undecided"
EVERY_CPU = "00..ff"
ZEN = 0x17
# Alder Lake counts its revisions from 0x400, and the Atom with the same signature from 0.
_TWO_PRODUCTS = (6, 0x9A, 4)

Identity = Tuple[int, int, int]


class Advisory(NamedTuple):
    """CPUs are written family-model-stepping in hexadecimal. A part may be a range, and the last ones be left out."""

    title: str
    cves: Tuple[str, ...] = ()
    names: Tuple[str, ...] = ()
    source: str = ""
    date: str = ""
    vendors: Tuple[str, ...] = ()  # They narrow x86 only.
    architectures: Tuple[str, ...] = ("x86",)
    # Each CPU with the first revisions that fix it, one for each of its platforms; with none if no microcode does.
    affected: Mapping[str, Tuple[int, ...]] = {}
    # A CPU on neither list is unknown: vendors drop those that they no longer assess.
    unaffected: Tuple[str, ...] = ()
    corrections: Tuple[str, ...] = ()  # Affected CPUs that a user added to a built-in row. They beat its own.
    microcode_flag: str = ""  # It came with the fix, and stands in for revisions.
    needs_firmware: bool = False  # No microcode package can bring the fix.
    # A kernel that works round the flaw shows it by this line in its log, or this word among the CPU's bugs.
    log_line: str = ""
    bug: str = ""
    older_file: str = ""  # A status file that every such kernel has.
    needs_smt_off: bool = False


class Standing(NamedTuple):
    verdict: str
    needed: Optional[int] = None  # The revision that it was compared with.


def identity(cpu: "Cpu") -> Optional[Identity]:
    family, model, stepping = cpu["family"], cpu["model"], cpu["stepping"]
    return None if family is None or model is None or stepping is None else (family, model, stepping)


def bounds(pattern: str) -> List[Tuple[int, int]]:
    parts = (part.split("..") for part in pattern.split("-"))
    return [(int(ends[0], 16), int(ends[-1], 16)) for ends in parts]


def _closeness(pattern: str, cpu: Identity) -> Optional[Tuple[int, ...]]:
    """None if the pattern does not cover the CPU. Of those that do, the narrowest counts."""
    ranges = bounds(pattern)
    if not all(low <= number <= high for (low, high), number in zip(ranges, cpu)):
        return None
    return (len(ranges), *(low - high for low, high in ranges))


def standing(advisory: Advisory, cpu: "Cpu", running: Optional[int]) -> Standing:
    """What the advisory's lists say of a CPU of its vendor."""
    known = identity(cpu)
    if known is None:
        return Standing(UNLISTED)
    # Of two that are equally narrow, the affected one comes last.
    fits = [
        ((pattern in advisory.corrections, closeness), pattern in advisory.affected, pattern)
        for pattern in (*advisory.unaffected, *advisory.affected)
        for closeness in [_closeness(pattern, known)]
        if closeness
    ]
    __, is_affected, pattern = max(fits, default=((), False, ""))
    if pattern and not is_affected:
        return Standing(UNAFFECTED)
    if advisory.microcode_flag and advisory.microcode_flag in cpu["flags"]:
        return Standing(FIXED)
    if not pattern:
        return Standing(UNLISTED)
    if not advisory.affected[pattern]:
        return Standing(UNDECIDED if advisory.microcode_flag and not cpu["flags"] else LACKING)
    return _compare(advisory.affected[pattern], running, known, cpu["vendor"])


def _compare(revisions: Sequence[int], running: Optional[int], cpu: Identity, vendor: Optional[str]) -> Standing:
    def series(revision: int) -> int:
        """A revision's upper digits name the product, and only those of one product can be compared."""
        if vendor != INTEL and cpu[0] >= ZEN:
            return revision >> 8
        return revision >> (10 if cpu == _TWO_PRODUCTS else 24)

    comparable = [revision for revision in revisions if running and series(revision) == series(running)]
    if not (running and comparable):
        return Standing(UNDECIDED)
    if running >= max(comparable):
        return Standing(FIXED, max(comparable))
    return Standing(LACKING if running < min(comparable) else UNDECIDED, max(comparable))


def concerns(advisory: Advisory, architecture: Optional[str], vendor: Optional[str]) -> bool:
    return architecture in advisory.architectures and (architecture != "x86" or vendor in advisory.vendors)


def missing_fixes(advisories: Mapping[str, Advisory], cpu: "Cpu", running: Optional[int]) -> List[str]:
    """The flaws for which newer microcode than this x86 CPU's is known to have a fix."""
    own = ((name, one) for name, one in advisories.items() if concerns(one, "x86", cpu["vendor"]))
    return sorted(
        name
        for name, advisory in own
        for found in [standing(advisory, cpu, running)]
        if found.verdict == LACKING and (found.needed or advisory.microcode_flag)
    )
