# SPDX-License-Identifier: GPL-3.0-or-later
"""Boot Loader Specification entry files, which GRUB on Red Hat and systemd-boot both read."""

import itertools
import re
from typing import Dict, Iterator, List, Optional, Tuple

from .. import _cmdline as cmdline
from .._host import Host
from .files import put, read_existing

# No dash: GRUB splits a file's name at the last two to rank it.
TRIAL_ID = "specfleet_trial"
TRIAL_SUFFIX = f"-{TRIAL_ID}.conf"

_FIELD = re.compile(r"^[ \t]*([^#\s]\S*)[ \t]+(\S.*?)[ \t\r]*$", re.MULTILINE)
OPTIONS = re.compile(r"^([ \t]*options(?:[ \t]+|(?=\r?$)))([^\r\n]*)", re.MULTILINE)
# Left out of a trial entry: what could rank it first, and what it sets itself.
_NOT_COPIED = ("title", "options", "sort-key", "id", "machine-id")
_PATHS = ("linux", "initrd", "efi")

# The orders in which loaders rank entries. In each key, greater means newer.
Key = List[Tuple[int, int, str]]


def split_quotes(value: str) -> Tuple[str, str, str]:
    """What systemd-boot drops before a value, what it reads, and what it drops after."""
    found = re.fullmatch(r'(\s*")(.*)("\s*)', value)
    return (found.group(1), found.group(2), found.group(3)) if found else ("", value, "")


def keep_quotes(value: str) -> str:
    """A value that starts and ends with quotes of its own needs one more pair for systemd-boot to drop."""
    return value.replace(value.strip(), f'"{value.strip()}"') if split_quotes(value)[0] else value


def settings(text: str) -> List[Tuple[str, str]]:
    """The keys and values of an entry or of loader.conf, as systemd-boot reads them."""
    return [(key, split_quotes(value)[1]) for key, value in _FIELD.findall(text)]


class EntryFile:
    """As systemd-boot reads it."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.partition, __, self.name = path.rpartition("/loader/entries/")
        self.fields: Dict[str, List[str]] = {}
        for key, value in self._read():
            self.fields.setdefault(key, []).append(value)

    def get(self, key: str) -> str:
        return self.fields.get(key, [""])[-1]

    @property
    def machine_id(self) -> str:
        return self.get("machine-id") or self.name.partition("-")[0]

    @property
    def is_trial(self) -> bool:
        return self.name.lower().endswith(TRIAL_SUFFIX)

    def as_trial(self, options: str) -> str:
        copied = [f"{key} {value}\n" for key, value in self._read() if key not in _NOT_COPIED]
        return "title specfleet trial (one boot only)\n" + "".join(copied) + f"options {options}\n"

    def _read(self) -> List[Tuple[str, str]]:
        return [(key, value.replace("\\", "/") if key in _PATHS else value) for key, value in settings(self.text)]


class GrubEntryFile(EntryFile):
    """As Red Hat's GRUB reads it: up to the first line without a value, and the first of a repeated key counts."""

    def get(self, key: str) -> str:
        return self.fields.get(key, [""])[0]

    @property
    def options(self) -> str:
        return self.get("options") or "$default_kernelopts"

    def line_that_hides_options(self) -> Optional[int]:
        if "options" in self.fields or "options" not in dict(settings(self.text)):
            return None
        return next((number for number, key, value in self._lines() if not value or "\t" in key), None)

    def _read(self) -> List[Tuple[str, str]]:
        read = itertools.takewhile(lambda line: line[2], self._lines())
        return [(key, value.strip(" \t")) for __, key, value in read]

    def _lines(self) -> Iterator[Tuple[int, str, str]]:
        for number, written in enumerate(self.text.replace("\r", "").split("\n"), 1):
            line = written.lstrip(" \t")
            if not line.startswith("#"):
                key, __, value = line.partition(" " if " " in line else "\t")
                yield number, key, value


def entry_files(host: Host, partition: str) -> List[EntryFile]:
    folder = f"{partition}/loader/entries"
    paths = [f"{folder}/{name}" for name in host.list_dir(folder, "[!.]*.[cC][oO][nN][fF]")]
    return [EntryFile(path, read_existing(host, path) or "") for path in paths]


def grub_entry_files(host: Host) -> List[GrubEntryFile]:
    return [GrubEntryFile(file.path, file.text) for file in entry_files(host, "/boot") if file.name.endswith(".conf")]


def has_upstream_blscfg(host: Host, grub_folder: str) -> bool:
    """GRUB's makers added the command in 2.14, in blsuki.mod. Red Hat ships that too, but keeps its own blscfg.mod."""
    platforms = [f"{grub_folder}/{name}" for name in host.list_dir(grub_folder, "*-*")]
    return any(host.exists(f"{one}/blsuki.mod") and not host.exists(f"{one}/blscfg.mod") for one in platforms)


def remove_trials(host: Host, partition: str) -> bool:
    """By name alone: a regeneration may have rewritten the contents."""
    folder = f"{partition}/loader/entries"
    names = host.list_dir(folder, f"*{TRIAL_SUFFIX}")
    for name in names:
        put(host, f"{folder}/{name}", None)
    return bool(names)


def root_of(line: str) -> Optional[str]:
    return next((cmdline.value_of(token) for token in cmdline.split(line) if token.startswith("root=")), None)


def _key(text: str, parts: str, ranks: str) -> Key:
    """`ranks` lists the kinds of part from old to new: `$` is the end, `a` letters and `0` a number."""
    key = []
    for part in re.findall(parts, text):
        kind = "0" if part.isdigit() else "a" if part.isalpha() else part
        key.append((ranks.index(kind), int(part) if kind == "0" else 0, part if kind == "a" else ""))
    return [*key, (ranks.index("$"), 0, "")]


def systemd_key(text: str) -> Key:
    """systemd 248 and later."""
    return _key(text, r"[0-9]+|[A-Za-z]+|[~^.-]", "~$-^.a0")


def old_systemd_key(text: str) -> Key:
    """systemd-boot up to 247, where letters outrank digits."""
    return [
        (0, int(part), "") if part.isdigit() else (1 if part.islower() else 2, 0, part)
        for part in re.findall(r"[0-9]+|[^0-9]", text)
    ]


def grub_key(name: str) -> List[Key]:
    """Red Hat's GRUB reads a file name as a package's name, version and release, and compares them as rpm does."""
    parts = name.rsplit("-", 2)
    return [_key(part, r"[0-9]+|[A-Za-z]+|~", "~$a0") for part in parts + [""] * (3 - len(parts))]


def upstream_grub_key(name: str) -> List[List[Tuple[List[int], int]]]:
    """GRUB 2.14 compares whole file names as `sort -V` does: first without their suffixes, then with them."""

    def runs(text: str) -> List[Tuple[List[int], int]]:
        return [
            ([-1 if one == "~" else ord(one) + (0 if one.isalpha() else 256) for one in others] + [0], int(digits or 0))
            for others, digits in re.findall(r"([^0-9]*)([0-9]*)", text)
        ]

    return [runs(re.sub(r"(\.[A-Za-z~][A-Za-z0-9~]*)+$", "", name)), runs(name)]
