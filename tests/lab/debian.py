# SPDX-License-Identifier: GPL-3.0-or-later
"""Packages that are newer than Debian 12's, for guests."""

import shlex
from pathlib import Path

from .support import run_program


def download_from_testing(packages: str, folder: Path) -> None:
    """mmdebstrap lends its own apt set-up, so this machine's sources stay as they are."""
    folder.mkdir()
    # Testing's index expires within a week. Whether an older mirror will do is for this machine's apt settings to say.
    expiry = run_program("apt-config", "dump", "Acquire::Check-Valid-Until").strip()
    download = f"cd {shlex.quote(str(folder))} && APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get download {packages}"
    run_program(
        "mmdebstrap",
        *("--variant=extract", "--mode=chrootless", "--architectures=amd64", '--aptopt=Acquire::Languages "none"'),
        *([f"--aptopt={expiry}"] if expiry else []),
        *(f"--extract-hook={download}", "testing", "/dev/null"),
    )
