# SPDX-License-Identifier: GPL-3.0-or-later
"""The C compiler, for the workloads that build something."""

import os

from .._errors import MitigationError
from .workload import Program

# By its full path where there is one, because a ccache link may come first on PATH.
GCC = Program(["gcc"], apt=["gcc libc6-dev"], dnf=["gcc"], zypper=["gcc"], folders=["/usr/bin"])


def require_headers() -> None:
    if GCC.path() == "/usr/bin/gcc" and not os.path.exists("/usr/include/stdio.h"):
        raise MitigationError("gcc is installed without the C library's headers. Install libc6-dev or glibc-devel.")
