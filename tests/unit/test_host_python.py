# SPDX-License-Identifier: GPL-3.0-or-later
"""Code that runs on hosts keeps to Python 3.6 and the standard library. `make matrix` runs it on that Python."""

import ast
import sys
from pathlib import Path

import pytest

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"

# What came after 3.6, or has since been removed.
MODULES = {"contextvars", "dataclasses", "graphlib", "tomllib", "zoneinfo", "cgi", "crypt", "distutils", "imp", "pipes"}
MEMBERS = {
    "__future__": "annotations",
    "contextlib": "chdir nullcontext",
    "datetime": "UTC",
    "enum": "StrEnum",
    "functools": "cache cached_property singledispatchmethod",
    "hashlib": "file_digest",
    "importlib": "metadata resources",
    "itertools": "batched pairwise",
    "math": "comb dist isqrt lcm prod",
    "os": "memfd_create pidfd_open posix_spawn process_cpu_count waitstatus_to_exitcode",
    "re": "Match Pattern",
    "shlex": "join",
    "signal": "raise_signal strsignal valid_signals",
    "socket": "create_server",
    "statistics": "NormalDist fmean geometric_mean quantiles",
    "time": "CLOCK_BOOTTIME clock_gettime_ns monotonic_ns perf_counter_ns process_time_ns thread_time time_ns",
    "typing": "Annotated Final Literal OrderedDict Protocol Self TypeAlias TypedDict final",
}
METHODS = {"bit_count", "fromisoformat", "is_relative_to", "isascii", "removeprefix", "removesuffix", "with_stem"}
KEYWORDS = {
    **dict.fromkeys(
        ("Popen", "call", "check_call", "check_output", "run"), "capture_output group process_group text umask user"
    ),
    "TemporaryDirectory": "ignore_cleanup_errors",
    "copytree": "dirs_exist_ok",
    "namedtuple": "defaults",
    "sum": "start",
    "unlink": "missing_ok",
    "zip": "strict",
}
GENERICS = {"CompletedProcess", "Popen", "dict", "frozenset", "list", "set", "tuple", "type"}


def executed(node):
    """Every node but those that only a type checker reads."""
    yield node
    hidden = isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"
    for child in node.orelse if hidden else ast.iter_child_nodes(node):
        yield from executed(child)


def last_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def is_too_new(module, member):
    return member in MEMBERS.get(module, "").split()


def hosts_lack(module):
    top, _, member = module.partition(".")
    if top == "ansible":
        return not member.startswith("module_utils")
    return top not in sys.stdlib_module_names or top in MODULES or is_too_new(top, member)


def is_slip(node):
    match node:
        case ast.Import():
            return any(hosts_lack(alias.name) for alias in node.names)
        case ast.ImportFrom(level=0):
            return any(hosts_lack(f"{node.module}.{alias.name}") for alias in node.names)
        case ast.ImportFrom():
            return "plugin_utils" in (node.module or "")
        case ast.Attribute():
            return node.attr in METHODS or is_too_new(last_name(node.value), node.attr)
        case ast.Call():
            return any(keyword.arg in KEYWORDS.get(last_name(node.func), "").split() for keyword in node.keywords)
        case ast.Subscript():
            return last_name(node.value) in GENERICS
        case ast.BinOp(op=ast.BitOr()):
            return any(isinstance(side, ast.Dict | ast.DictComp) for side in (node.left, node.right))
        case ast.AugAssign(op=ast.BitOr()):
            return isinstance(node.value, ast.Dict | ast.DictComp)
    annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    return annotation is not None and any(isinstance(part, ast.BitOr) for part in ast.walk(annotation))


def slips(source):
    try:
        tree = ast.parse(source, feature_version=(3, 6))
    except SyntaxError as error:
        return [f"line {error.lineno}: {error.msg}"]
    return [f"line {node.lineno}: {ast.unparse(node)[:80]}" for node in executed(tree) if is_slip(node)]


@pytest.mark.parametrize("folder", ["modules", "module_utils"])
def test_host_code_has_no_slips(folder):
    found = {str(path.relative_to(PLUGINS)): slips(path.read_text()) for path in (PLUGINS / folder).rglob("*.py")}
    assert found
    assert {path: lines for path, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from __future__ import annotations",
        "import dataclasses",
        "import yaml",
        "from ansible.errors import AnsibleError",
        "from ..plugin_utils._records import save",
        "from typing import List, Protocol",
        "if found := search(): pass",
        "def f(a, /): pass",
        "def f(a: list[str]): pass",
        "def f() -> int | None: pass",
        "merged = a | {'b': 1}",
        "merged |= {'b': 1}",
        "subprocess.run(a, text=True)",
        "shlex.join(a)",
        "a.removeprefix('b')",
        "zip(a, b, strict=True)",
    ],
)
def test_a_slip_is_caught(source):
    assert len(slips(source)) == 1


def test_a_type_checker_may_see_anything():
    assert slips("if TYPE_CHECKING:\n    from typing import Protocol") == []
