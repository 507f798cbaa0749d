# SPDX-License-Identifier: GPL-3.0-or-later
"""Kernel command lines as ordered lists of tokens, split the way the kernel splits them."""

import functools
import re
from typing import Callable, List, Optional, Sequence, Tuple

from ._errors import MitigationError

TRIAL_MARKER = "specfleet.trial"

# Double quotes protect spaces, and one that is never closed runs to the end of the line.
_TOKEN = re.compile(r'(?:"[^"]*"?|[^\s"])+', re.ASCII)
_UNSAFE = re.compile(r"[^A-Za-z0-9_.,:=+/@-]")


def split(line: str) -> List[str]:
    """Every token as it is written, those meant for init included."""
    return _TOKEN.findall(line)


def partition(line: str) -> Tuple[List[str], List[str]]:
    """The kernel's tokens, and the rest from a lone `--` on, which belongs to init."""
    tokens = split(line)
    end = tokens.index("--") if "--" in tokens else len(tokens)
    return tokens[:end], tokens[end:]


def kernel_tokens(line: str) -> List[str]:
    return partition(line)[0]


@functools.lru_cache(maxsize=4096)
def name_of(token: str) -> str:
    """The parameter's name, with `-` as `_` because the kernel treats them alike."""
    return token.replace('"', "").partition("=")[0].replace("-", "_")


def value_of(token: str) -> Optional[str]:
    __, equals, value = token.replace('"', "").partition("=")
    return value if equals else None


def same(one: str, other: str) -> bool:
    return (name_of(one), value_of(one)) == (name_of(other), value_of(other))


def contains(line: str, token: str) -> bool:
    """Whether the kernel's part of the line has this whole token."""
    return any(same(token, present) for present in kernel_tokens(line))


def edit(line: str, add: Sequence[str] = (), drop: Callable[[str], bool] = lambda token: False) -> str:
    """Drop some of the kernel's tokens and append the missing ones of `add`. The rest keep their order and repeats."""
    kernel, init = partition(line)
    kept = [token for token in kernel if not drop(token)]
    missing = [token for token in add if not any(same(token, present) for present in kept)]
    if missing and kept and kept[-1].count('"') % 2:
        raise MitigationError(
            f"The kernel command line has an open quote in {kept[-1]!r}, which would swallow additions. Close it."
        )
    return " ".join(kept + missing + init)


def require_safe(token: str) -> None:
    """Refuse a token that a shell, sed or GRUB script could read as anything but text."""
    unsafe = _UNSAFE.search(token)
    if unsafe:
        raise MitigationError(
            f"The kernel parameter {token!r} contains {unsafe.group()!r}, which boot scripts would interpret. "
            "Use only letters, digits and _ . , : = + / @ -"
        )
    if not re.match(r"[A-Za-z0-9_]", token):
        raise MitigationError(f"{token!r} is not a kernel parameter. Write name or name=value, with no spaces.")
