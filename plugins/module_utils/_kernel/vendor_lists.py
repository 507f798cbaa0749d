# SPDX-License-Identifier: GPL-3.0-or-later
"""A user's lists of CPUs and microcode revisions, in the spellings of Intel's and AMD's own documents."""

import re
from typing import Dict, Iterator, List, Mapping, Optional, Tuple

from .._convert import place, shown
from .._errors import MitigationError
from .advisory import ZEN, bounds
from .vulnerabilities import INTEL

_MOST_CPUS = 1000
_LONGEST_LINE = 1000
_NO_FIX = ("none", "n/a", "tbd", "no fix", "no planned mitigation")
_NUMBER = r"(0x[0-9a-f]{1,2}|[0-9a-f]{1,2}h|[0-9]{1,3})"
_RANGE = rf"[ =]*{_NUMBER}(?: ?(?:-|to) ?{_NUMBER})?,? ?"
_IN_WORDS = rf"family{_RANGE}(?:models?{_RANGE}(?:steppings?{_RANGE})?)?"
_FILE_NAME = r"([0-9a-f]{2}-[0-9a-f]{2}(?:-0[0-9a-f])?)(?:/[0-9a-f]{2})?"
# A row of Intel's release notes, with the old revision and then the new; and a line of AMD's README.
_INTEL_ROW = r"(?:^|[|\t]) *([0-9a-f-]{8}/[0-9a-f]{2}) *[|\t][^|\t]*[|\t] *([0-9a-f]{8}) *(?:[|\t]|$)"
_AMD_LINE = r"(family=.*): patch=(\w+)"
_NOT_A_ROW = r"[-|: ]*$|#|.*f-m-s/pi|microcode patches in |minimum base ucode version"
_FIRST_AMD_FAMILY_IN_USE = 0x15


def affected_cpus(written: object, vendor: str) -> Dict[str, Tuple[int, ...]]:
    """From a mapping of CPUs to revisions, or from pasted lines. A CPU may come again for another platform."""
    affected: Dict[str, Tuple[int, ...]] = {}
    for cpus, fixes in _pairs(written):
        with place(shown(cpus)):
            revisions = _revisions(fixes)
            for cpu in cpu_patterns(cpus, vendor):
                _check_zen(cpu, revisions, vendor)
                if cpu in affected and bool(affected[cpu]) != bool(revisions):
                    raise MitigationError("This CPU is listed both with a fix and without one. Keep one of the two.")
                affected[cpu] = tuple(sorted({*affected.get(cpu, ()), *revisions}))
        if len(affected) > _MOST_CPUS:
            raise MitigationError(f"It lists more than the limit of {_MOST_CPUS} CPUs.")
    return affected


def _pairs(written: object) -> Iterator[Tuple[object, object]]:
    for item in written if isinstance(written, list) else [written]:
        if isinstance(item, Mapping):
            yield from item.items()
            continue
        for line in str(item or "").lower().splitlines():
            line = line.strip()[:_LONGEST_LINE]
            if re.match(_NOT_A_ROW, line):
                continue
            row = re.search(_INTEL_ROW, line) or re.match(_AMD_LINE, line)
            row = row or re.fullmatch(r"(.*\w)[:,;|\s]+(0x\w+|none)", line)
            if not row:
                raise MitigationError(
                    f"{shown(line)} is not a CPU and a revision. Write it like '06-6a-06: 0xd000404'."
                )
            yield row.group(1), row.group(2)


def cpu_patterns(written: object, vendor: str) -> List[str]:
    items = written if isinstance(written, list) else [written]
    if len(items) > _MOST_CPUS or not all(isinstance(item, str) for item in items):
        raise MitigationError(f"Give at most {_MOST_CPUS} CPUs, each in quotes: YAML takes some of them for numbers.")
    texts = (_tidied(str(item)) for item in items)
    words = (word for text in texts for word in ([text] if "family" in text else re.split(r" - |[,; ]+", text)))
    return [_pattern(word, vendor) for word in words if word]


def _tidied(text: str) -> str:
    """Text that is copied from a web page has its dashes and its spaces, some of them invisible."""
    return " ".join(re.sub("[\u2010-\u2014]", "-", text.lower().replace("\u200b", "")).split())


def _pattern(word: str, vendor: str) -> str:
    in_words = re.fullmatch(_IN_WORDS, word)
    if in_words:
        numbers = in_words.groups()
        pattern = "-".join(_range(low, high) for low, high in zip(numbers[::2], numbers[1::2]) if low)
    else:
        file_name = re.fullmatch(_FILE_NAME, re.sub(r"^(\w\w)_(\w\w)h$", r"\1-\2", word))
        pattern = file_name.group(1) if file_name else _from_signature(word)
    family = bounds(pattern)[0][0]
    if not (family in (6, 0xF, 0x12, 0x13) if vendor == INTEL else family >= _FIRST_AMD_FAMILY_IN_USE):
        raise MitigationError(
            f"{shown(word)} is of family {family}, which is not one of {vendor}'s. Check the vendor, and write a "
            "hexadecimal number like 0x19 or 19h."
        )
    return pattern


def _range(low: str, high: Optional[str]) -> str:
    ends = [_number(word) for word in (low, high) if word]
    if ends != sorted(ends):
        raise MitigationError(f"The range from {low} to {high} is empty.")
    return "..".join(f"{end:02x}" for end in ends)


def _number(word: str) -> int:
    """Without 0x or h it is decimal, as in /proc/cpuinfo."""
    if re.fullmatch(r"0[0-9]+", word):
        raise MitigationError(f"{word} could be decimal or hexadecimal. Write 0x{word}, or leave out the zero.")
    return int(word.rstrip("h"), 10 if word.isdecimal() else 16)


def _from_signature(word: str) -> str:
    digits = re.fullmatch(r"(?:0x)?([0-9a-f]{5,8})h?", word)
    number = int(digits.group(1), 16) if digits else 0
    base, extension = number >> 8 & 15, number >> 20
    if number & 0xF000F000 or not (base == 15 or (base == 6 and not extension)):
        raise MitigationError(
            f"{shown(word)} is not a CPU. Write, in quotes, a signature such as 606A6 or 0x00A00F11, or 06-6a-06, "
            "06_6AH or 'Family 19h Models 00h-0Fh'. A product's name cannot be matched."
        )
    return f"{base + extension:02x}-{number >> 16 & 15:x}{number >> 4 & 15:x}-{number & 15:02x}"


def _revisions(written: object) -> List[int]:
    items = written if isinstance(written, list) else [written]
    if not all(isinstance(item, str) or item is None for item in items):
        raise MitigationError("Put the revision in quotes: YAML reads 00000100 as 64, and 0x100 as 256.")
    text = _tidied(" ".join(str(item or "") for item in items))
    if text in _NO_FIX:
        return []
    words = re.split(r" - |[,;/ ]+", text)
    if not all(re.fullmatch(r"(0x)?(?=0*[1-9a-f])[0-9a-f]{1,8}", word) for word in words):
        raise MitigationError(f"{shown(text)} is not a revision. Write one such as '0xd000404', or 'none' for no fix.")
    return [int(word, 16) for word in words]


def _check_zen(cpu: str, revisions: List[int], vendor: str) -> None:
    """A Zen's revision names its CPU, which gives away a slip of the pen or of the column."""
    ranges = bounds(cpu)
    for revision in revisions if vendor != INTEL and ranges[0][0] >= ZEN else ():
        own = ((revision >> 24) + 15, revision >> 16 & 0xF0 | revision >> 12 & 15, revision >> 8 & 15)
        if not all(low <= number <= high for (low, high), number in zip(ranges, own)):
            raise MitigationError(
                f"The revision {revision:#x} belongs to another CPU. Check both against the advisory."
            )
