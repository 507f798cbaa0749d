# SPDX-License-Identifier: GPL-3.0-or-later
"""What can be told of a user's shell command without running it."""

import os
import re
import subprocess
from typing import List, Mapping, Optional

from .bench import SHELL, encode

# Assignments, then a first word in which the shell would expand nothing. `name() {` defines a function.
_FIRST_WORD = re.compile(
    r"\s*(?:(?!PATH=)[A-Za-z_]\w*=[\w./:@%+,-]*[ \t]+)*([\w./@%+,-]+)(?=[\s;|&]|$)(?!\s*\()", re.ASCII
)


def is_valid_shell(script: str) -> bool:
    return _succeeds([SHELL[0], "-n", "-c", script], None, os.environ)


def missing_program(script: str, folder: Optional[str], environment: Mapping[str, str]) -> Optional[str]:
    """The program that the script starts with, if the shell would not find it or could not run it."""
    found = _FIRST_WORD.match(script)
    if not found or "||" in script:
        return None
    word = found.group(1)
    if "/" not in word:
        return None if _succeeds([*SHELL, 'command -v -- "$1"', "sh", word], folder, environment) else word
    # Without a folder of its own, a command starts in an empty one.
    path = os.path.join(folder or os.devnull, word)
    return None if os.path.isfile(path) and os.access(path, os.X_OK) else word


def _succeeds(argv: List[str], folder: Optional[str], environment: Mapping[str, str]) -> bool:
    nowhere = subprocess.DEVNULL
    # Python 3.6 would use ASCII in the C locale.
    words = list(map(encode, argv))
    variables = {encode(name): encode(value) for name, value in environment.items()}
    place = encode(folder) if folder else None
    return subprocess.call(words, cwd=place, env=variables, stdin=nowhere, stdout=nowhere, stderr=nowhere) == 0
