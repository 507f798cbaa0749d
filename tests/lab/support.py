# SPDX-License-Identifier: GPL-3.0-or-later
"""What the image builder and the guests share: the error, progress lines and child processes."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

INSTALL_ADVICE = "Install the Debian packages listed in tests/packages/lab.txt."

_STARTED = time.monotonic()


class LabError(Exception):
    """The lab could not be built, or a guest did not do what it was asked."""


def progress(message: str) -> None:
    sys.stderr.write(f"[lab {time.monotonic() - _STARTED:4.0f} s] {message}\n")
    sys.stderr.flush()


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-30:])


def find_program(name: str) -> str:
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if path is None:
        raise LabError(f"The lab needs {name}. {INSTALL_ADVICE}")
    return path


def run_program(name: str, *arguments: str | Path) -> str:
    result = subprocess.run([find_program(name), *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        raise LabError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout


def mortal(command: Sequence[str]) -> list[str]:
    """The command, made to die with the thread that starts it, however that ends."""
    return [find_program("setpriv"), "--pdeathsig", "KILL", *command]
