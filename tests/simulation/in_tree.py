# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the module on standard input with a file tree in the place of `/`: python in_tree.py ROOT."""

import builtins
import sys
from pathlib import Path

ROOT = sys.argv.pop()
BYTECODE_CACHE = Path(__file__).parents[1] / "lab/recipe/common/usr/lib/python3/dist-packages/lab_bytecode_cache.py"
_import = builtins.__import__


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
    return module


# As in the lab, this saves most of each call's time. Before 3.8, zipimport is not written in Python.
if sys.version_info >= (3, 8):  # noqa: UP036 (the matrix runs this on 3.6)
    cache = {}
    exec(BYTECODE_CACHE.read_text(), cache)
    cache["FOLDER"] = str(Path(__file__).parents[2] / "build/bytecode" / sys.implementation.cache_tag)
builtins.__import__ = _import_and_redirect
exec(compile(sys.stdin.read(), "<stdin>", "exec"), {"__name__": "__main__"})
