# SPDX-License-Identifier: GPL-3.0-or-later
"""Boot Loader Specification entry files, which GRUB on Red Hat and systemd-boot both read."""

import re
from typing import Dict, List, Optional

from .. import _cmdline as cmdline
from .._host import Host
from .files import put, read_existing

PARTITIONS = ("/efi", "/boot/efi", "/boot")
# No dash: GRUB splits a file's name at the last two to rank it.
TRIAL_ID = "specfleet_trial"
TRIAL_SUFFIX = f"-{TRIAL_ID}.conf"

_FIELD = re.compile(r"^[ \t]*([^#\s]\S*)[ \t]+(\S.*?)[ \t\r]*$", re.MULTILINE)
OPTIONS = re.compile(r"^([ \t]*options(?:[ \t]+|(?=\r?$)))([^\r\n]*)", re.MULTILINE)
# Left out of a trial entry: what could rank it first, and what it sets itself.
_NOT_COPIED = ("title", "options", "sort-key", "id", "machine-id")


def fields(text: str) -> Dict[str, List[str]]:
    found: Dict[str, List[str]] = {}
    for key, value in _FIELD.findall(text):
        found.setdefault(key, []).append(value)
    return found


class EntryFile:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.partition, __, self.name = path.rpartition("/loader/entries/")
        self.fields = fields(text)

    def get(self, key: str) -> str:
        return self.fields.get(key, [""])[-1]

    @property
    def is_trial(self) -> bool:
        return self.name.lower().endswith(TRIAL_SUFFIX)

    def as_trial(self, options: str) -> str:
        copied = [f"{key} {value}\n" for key, value in _FIELD.findall(self.text) if key not in _NOT_COPIED]
        return "title specfleet trial (one boot only)\n" + "".join(copied) + f"options {options}\n"


def entry_files(host: Host, partition: str) -> List[EntryFile]:
    folder = f"{partition}/loader/entries"
    paths = [f"{folder}/{name}" for name in host.list_dir(folder, "[!.]*.[cC][oO][nN][fF]")]
    return [EntryFile(path, read_existing(host, path) or "") for path in paths]


def remove_trials(host: Host, partition: str) -> bool:
    """By name alone: a regeneration may have rewritten the contents."""
    folder = f"{partition}/loader/entries"
    names = host.list_dir(folder, f"*{TRIAL_SUFFIX}")
    for name in names:
        put(host, f"{folder}/{name}", None)
    return bool(names)


def root_of(line: str) -> Optional[str]:
    """Tells this system's entries from those of another system on the same partition."""
    return next((cmdline.value_of(token) for token in cmdline.split(line) if token.startswith("root=")), None)
