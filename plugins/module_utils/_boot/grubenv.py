# SPDX-License-Identifier: GPL-3.0-or-later
"""GRUB's environment block: a file of fixed size, padded with `#`."""

import os
import re
from typing import Dict, Optional

from .._errors import MitigationError, Refusal
from .._host import Host

SIGNATURE = "# GRUB Environment Block\n"
BLANK = SIGNATURE.ljust(1024, "#")

_VARIABLE = re.compile(r"^([^#=\n][^=\n]*)=((?:\\.|[^\\\n])*)\n", re.MULTILINE | re.DOTALL)


def parse(block: str) -> Dict[str, str]:
    return {name: re.sub(r"(?s)\\(.)", r"\1", value) for name, value in _VARIABLE.findall(block)}


def with_value(block: str, name: str, value: Optional[str]) -> str:
    """The block with one variable set in place, or unset for None. Everything else keeps its bytes."""
    line = "" if value is None else name + "=" + re.sub(r"([\\\n])", r"\\\1", value) + "\n"
    body = block[: block.rfind("\n") + 1]
    present = next((found for found in _VARIABLE.finditer(body) if found.group(1) == name), None)
    body = body[: present.start()] + line + body[present.end() :] if present else body + line
    room = max(len(_bytes(block)), len(BLANK)) - len(_bytes(body))
    if room < 0:
        raise Refusal(f"grubenv has no room for {name}. Shorten or unset other variables with grub-editenv.")
    return body + "#" * room


def overwrite(host: Host, path: str, block: str) -> None:
    """Write in place: GRUB replays no journal, so after a power cut it could miss a renamed file."""
    try:
        with open(host.path(path), "r+b") as file:
            file.write(_bytes(block))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise MitigationError(f"Cannot write {path}: {error.strerror}.") from error


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
