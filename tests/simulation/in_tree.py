# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the module on standard input with a file tree in the place of `/`: python in_tree.py ROOT."""

import builtins
import gc
import sys
import syslog
import time
from pathlib import Path

ROOT = sys.argv.pop()
BYTECODE_CACHE = Path(__file__).parents[1] / "lab/recipe/common/usr/lib/python3/dist-packages/lab_bytecode_cache.py"
_import = builtins.__import__


def _log(*arguments):
    with Path(ROOT, "run/syslog").open("a") as log:
        print(arguments[-1], file=log)


def _import_and_redirect(name, globals=None, locals=None, fromlist=(), level=0):
    module = _import(name, globals, locals, fromlist, level)
    importer = (globals or {}).get("__name__")
    # Only the module's own Host() moves: workloads still run their programs on this machine.
    if importer == "__main__" and name.endswith("module_utils._host"):

        class Redirected:
            @staticmethod
            def Host(root=None):
                return module.Host(ROOT if root in (None, "/") else root)

        return Redirected
    # This machine's load is not the simulated host's.
    if module.__name__.endswith("_workloads.activity"):
        module.take_reading = lambda _: module.Reading(time.monotonic(), 0, 0, 0, 0, 0, 0)
    return module


# As in the lab, this saves most of each call's time. Before 3.8, zipimport is not written in Python.
if sys.version_info >= (3, 8):  # noqa: UP036 (the matrix runs this on 3.6)
    cache = {}
    exec(BYTECODE_CACHE.read_text(), cache)
    cache["FOLDER"] = str(Path(__file__).parents[2] / "build/bytecode" / sys.implementation.cache_tag)
# A module ends too soon to need it, and it takes a sixth of the time.
gc.disable()
builtins.__import__ = _import_and_redirect
# The host's log is a file of its tree, whether Ansible would choose the journal or syslog.
sys.modules["systemd"] = None
syslog.syslog = _log
exec(compile(sys.stdin.read(), "<stdin>", "exec"), {"__name__": "__main__"})
