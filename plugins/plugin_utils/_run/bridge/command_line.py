# SPDX-License-Identifier: GPL-3.0-or-later
"""The command that started the run, fit for a change ticket: without how to log in, and with no secret."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.parsing.splitter import parse_kv

from ....module_utils._secrets import mask
from ..._inputs import variables

AS_BEFORE = "..."
# Commands, environments and logins are only ever given inside a mapping.
_STRUCTURE = re.compile(r"[{\[\n]|: ")


def command_line(options: Mapping[str, Any], inventory_was_given: bool) -> list[str]:
    """`options` are those that ansible-playbook has parsed. Check mode is left out."""
    inventories = options["inventory"] if inventory_was_given else ()
    words = ["ansible-playbook", *(word for source in inventories for word in ("-i", source)), *options["args"]]
    words += ["--limit", options["subset"]] if options.get("subset") else []
    words += ["--forks", str(options["forks"])]
    return words + [word for given in options["extra_vars"] for one in _assignments(given) for word in ("-e", one)]


def _assignments(given: str) -> Iterator[str]:
    if given.startswith("@"):
        yield given
        return
    for name, value in (DataLoader().load(given) if given.startswith("{") else parse_kv(given)).items():
        # A value from a vault is no str.
        text = str(value) if isinstance(value, str | int | float) else AS_BEFORE
        is_plain = not _STRUCTURE.search(text) and mask(text) == text and '"' not in text
        shown = text if str(name).startswith(variables.PREFIX) and is_plain else AS_BEFORE
        # Ansible splits the text after -e at its spaces.
        yield f'{name}="{shown}"' if " " in shown else f"{name}={shown}"
