# SPDX-License-Identifier: GPL-3.0-or-later
"""The orders in which loaders rank entries. In each key, greater means newer."""

import re
from typing import List, Tuple

Key = List[Tuple[int, int, str]]


def _key(text: str, parts: str, ranks: str) -> Key:
    """`ranks` lists the kinds of part from old to new: `$` is the end, `a` letters and `0` a number."""
    key = []
    for part in re.findall(parts, text):
        kind = "0" if part.isdigit() else "a" if part.isalpha() else part
        key.append((ranks.index(kind), int(part) if kind == "0" else 0, part if kind == "a" else ""))
    return [*key, (ranks.index("$"), 0, "")]


def systemd_key(text: str) -> Key:
    """systemd 248 and later."""
    return _key(text, r"[0-9]+|[A-Za-z]+|[~^.-]", "~$-^.a0")


def old_systemd_key(text: str) -> Key:
    """systemd-boot up to 247, where letters outrank digits."""
    return [
        (0, int(part), "") if part.isdigit() else (1 if part.islower() else 2, 0, part)
        for part in re.findall(r"[0-9]+|[^0-9]", text)
    ]


def grub_key(name: str) -> List[Key]:
    """Red Hat's GRUB reads a file name as a package's name, version and release, and compares them as rpm does."""
    parts = name.rsplit("-", 2)
    return [_key(part, r"[0-9]+|[A-Za-z]+|~", "~$a0") for part in parts + [""] * (3 - len(parts))]
