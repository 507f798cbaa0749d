# SPDX-License-Identifier: GPL-3.0-or-later
"""mitigation_hooks: which of the task files under hooks/ to run, and their options."""

import re
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils._convert import Invalid, mapping, one_of, place, shown, whole
from ...module_utils._errors import MitigationError
from .._model.settings import ReadyHook
from . import values
from .files import COLLECTION

PHASES = ("check", "drain", "health", "undrain")
_REQUIRED = object()


class _Option(NamedTuple):
    convert: Callable[[object], object]
    # None stands for the host's name.
    default: object = None


def _name(value: object) -> str:
    """It becomes a word of a command or of a query, where it must not be able to start another."""
    if not re.fullmatch(r"[\w\[][\w.:@/\[\]-]*", values.word(value)):
        raise Invalid("a name of letters, digits and . : _ - / @", value)
    return values.word(value)


def _label(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", values.word(value), re.ASCII):
        raise Invalid("the name of a label, such as instance", value)
    return values.word(value)


def _names(value: object) -> list[str]:
    return list(dict.fromkeys(map(_name, values.words(value))))


def _arguments(value: object) -> list[str]:
    try:
        return values.words(value) if isinstance(value, list) else shlex.split(values.word(value))
    except ValueError as error:
        raise MitigationError(f"{shown(value)} has a quote that is not closed.") from error


def _url(value: object) -> str:
    url = values.word(value).rstrip("/#")
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise Invalid("an address such as http://alerts.example.com:9093", value)
    if "@" in urlsplit(url).netloc:
        raise MitigationError("It would show its password in logs. Set ALERTMANAGER_USER and ALERTMANAGER_PASSWORD.")
    return url.removesuffix("/api/v2")


_SECONDS = whole(1, 86400)
OPTIONS: dict[str, dict[str, _Option]] = {
    "kubernetes": {
        "node": _Option(_name),
        "kubectl": _Option(_arguments, ["kubectl"]),
        "run_on": _Option(values.word, "localhost"),
        "drain_options": _Option(_arguments, []),
        "seconds": _Option(_SECONDS, 300),
    },
    "haproxy": {
        "balancers": _Option(values.words, _REQUIRED),
        "server": _Option(_name),
        "backends": _Option(_names, []),
        "socket": _Option(values.word, "/run/haproxy/admin.sock"),
        "min_servers": _Option(whole(0, 100000), 1),
        "seconds": _Option(_SECONDS, 300),
    },
    "alertmanager": {
        "url": _Option(_url, _REQUIRED),
        "label": _Option(_label, "instance"),
        "value": _Option(_name),
    },
}


def parse_hooks(written: list[object], inventory: Collection[str]) -> list[ReadyHook]:
    """In the order of draining. A silence comes first, since taking a host out of service sets off alerts too."""
    hooks = [_parse(item if isinstance(item, Mapping) else {"name": item}, inventory) for item in written]
    return sorted(hooks, key=lambda hook: hook["name"] != "alertmanager")


def options_for(hook: ReadyHook, host: str) -> dict[str, object]:
    options = {key: host if value is None else value for key, value in hook["options"].items()}
    if hook["name"] == "alertmanager":
        # With or without a port. Brackets escape a character, since versions differ in how they read a backslash.
        options["pattern"] = re.sub(r"[^\w:-]", r"[\g<0>]", str(options["value"])) + "(:[0-9]+)?"
    return options


def _parse(item: Mapping[str, object], inventory: Collection[str]) -> ReadyHook:
    with place("A hook's name"):
        name = one_of(*OPTIONS)(item.get("name"))
    with place(name):
        given = mapping(item, ["name", *OPTIONS[name], "folder"])
        options = {key: _value(key, option, given.get(key)) for key, option in OPTIONS[name].items()}
        for host in [*values.listed(options.get("balancers")), *values.listed(options.get("run_on"))]:
            if host != "localhost" and host not in inventory:
                raise MitigationError(f"{shown(host)} is not a host of the inventory.")
        if options.get("run_on") == "localhost" and not shutil.which(program := values.listed(options["kubectl"])[0]):
            raise MitigationError(
                f"There is no {program} on the controller. Install it, or name a host that has it in run_on."
            )
        return {"name": name, "files": _files(given.get("folder") or COLLECTION / "hooks" / name), "options": options}


def _value(key: str, option: _Option, given: object) -> object:
    with place(key):
        value = option.default if given is None or not str(given).strip() else option.convert(given)
    if option.default is _REQUIRED and value in (_REQUIRED, []):
        raise MitigationError(f"It needs {key}. Write the hook as a mapping, with name and {key}.")
    return option.default if value == [] else value


def _files(folder: object) -> dict[str, str]:
    """A copy may do without the two that change nothing."""
    paths = {phase: Path(values.existing_path(folder), f"{phase}.yml") for phase in PHASES}
    return {phase: values.task_file(path) for phase, path in paths.items() if "drain" in phase or path.exists()}
