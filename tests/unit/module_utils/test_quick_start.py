# SPDX-License-Identifier: GPL-3.0-or-later
import os
import subprocess
import sys
import zipfile

from ansible_collections.specfleet.mitigations.plugins.module_utils import _quick_start

# The compiler warns of this each time that it sees it.
SOURCE = "assert (print, 2)\nprint(__file__)\n"
FILES = ["utils/plain.py", "utils/folder/__init__.py", "utils/folder/inner.py"]


def test_zipped_files_are_compiled_once_and_keep_their_names(tmp_path):
    archive = tmp_path / "payload.zip"
    with zipfile.ZipFile(archive, "w") as payload:
        payload.writestr("utils/__init__.py", "")
        payload.write(_quick_start.__file__, "utils/_quick_start.py")
        for name in FILES:
            payload.writestr(name, SOURCE)
    python = os.environ.get("SPECFLEET_HOST_PYTHON") or sys.executable
    command = [python, "-W", "always", "-c", "import utils._quick_start, utils.plain, utils.folder.inner, csv"]
    done = subprocess.run(command, env={"PYTHONPATH": str(archive)}, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f"{archive}/{name}" for name in FILES]
    assert done.stderr.count("SyntaxWarning") == len(FILES)
