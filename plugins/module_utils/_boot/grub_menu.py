# SPDX-License-Identifier: GPL-3.0-or-later
"""A dry run of grub.cfg: which entries GRUB would offer, which it would boot, and what it would save."""

import operator
import re
import sys
from typing import Dict, Iterator, List, NamedTuple, Optional, Sequence, Set

from .._errors import Refusal
from .._host import Host
from . import bls, efi, grub_script
from .bls import grub_key
from .files import Edits, read_existing
from .grub_script import INITRD, LINUX, Command
from .stack import Entry, release_of

_FEATURES = ("menuentry_id", "all_video_module", "default_font_path", "platform_search_hint", "timeout_style")
_COMPARISONS = {"-eq": "eq", "-ne": "ne", "-lt": "lt", "-le": "le", "-gt": "gt", "-ge": "ge"}
_MOST_COMMANDS = 200000
_DEEPEST = 40
# They would save the trial as the default, or arm it a second time.
_NOT_IN_A_TRIAL = ("savedefault", "initrdfail", "recordfail", "save_env", "echo")


class Item(NamedTuple):
    """A menu entry, or a submenu if it has children. An entry from a BLS file has no script of its own."""

    id: str
    title: str
    unrestricted: bool
    body: List[Command]
    script: str
    children: Optional[List["Item"]]
    file: Optional[bls.GrubEntryFile]


def _position(step: str, whole: bool) -> Optional[int]:
    """GRUB reads a number as C does, and ignores what follows it. Red Hat's wants the whole to be one."""
    found = re.match(r"\s*(?:0x([0-9a-fA-F]{1,16})|(0[0-7]{0,20})|([1-9][0-9]{0,18}))", step)
    if not found or (whole and step[found.end() :].strip()):
        return None
    return next(int(digits, base) for digits, base in zip(found.groups(), (16, 8, 10)) if digits)


def _is_unrestricted(file: bls.GrubEntryFile) -> bool:
    return any("--unrestricted" in argument for argument in file.fields.get("grub_arg", []))


class Menu:
    """`drafts` stand in for files on the host, so that a change can be judged before it is written."""

    def __init__(self, host: Host, config: str, environment: Dict[str, str], drafts: Optional[Edits] = None) -> None:
        self._host = host
        self._environment = environment
        self._drafts = drafts or {}
        self._functions: Dict[str, List[Command]] = {}
        self._loads: List[List[str]] = []
        self._steps = self._depth = 0
        self._folder = folder = config.rpartition("/")[0]
        self.variables = {f"feature_{name}": "y" for name in _FEATURES}
        platform = "efi" if host.exists("/sys/firmware/efi") else "pc"
        self.variables.update(prefix=folder, config_directory=folder, grub_platform=platform)
        module_folders = host.list_dir(folder, f"*-{platform}")
        if len(module_folders) == 1:
            self.variables["grub_cpu"] = module_folders[0].partition("-")[0]
        # Answers that only the real GRUB has are counted, to see which entries depend on them.
        self._guesses = 0
        self._status_is_a_guess = False
        self._first_unsure_place = sys.maxsize
        self.items: List[Item] = []
        # The blocks in which an emptied next_entry was saved; "" is grubenv itself.
        self.cleared_in: Set[str] = set()
        self._source(config, self.items)

    def chosen(self, names_before_numbers: bool) -> Optional[Item]:
        """What boots when nobody touches the keyboard. A default that names nothing means the first entry."""
        items: Optional[List[Item]] = self.items
        steps = [step.replace(">>", ">") for step in re.findall(r"(?:>>|[^>])+", self.variables.get("default", ""))]
        item = None
        while items:
            step = steps.pop(0) if steps else "0"
            place = _position(step, whole=names_before_numbers)
            may_be_a_name = names_before_numbers or place is None
            item = next((one for one in items if may_be_a_name and step in (one.id, one.title)), None)
            if item is None:
                if items is self.items and (place or 0) >= self._first_unsure_place:
                    raise Refusal(
                        "GRUB's default is given by its position, which depends on what GRUB finds at boot. "
                        "Name the entry by its id or title, in GRUB_DEFAULT or with grub-set-default."
                    )
                item = items[place if place and place < len(items) else 0]
            items = item.children
        return item

    def leaves(self, items: Optional[List[Item]] = None) -> Iterator[Item]:
        for item in self.items if items is None else items:
            yield from [item] if item.children is None else self.leaves(item.children)

    def entry(self, item: Item) -> Optional[Entry]:
        """None for an item that starts something other than Linux."""
        loads = self._loads_of(item)
        linux = next((load for load in reversed(loads) if load[0] in LINUX and load[1:]), None)
        if linux is None:
            return None
        initrds = [path for load in self._initrds(item) for path in load[1:]]
        release = release_of(linux[1]) or (item.file.get("version") if item.file else None)
        line, machine_id = grub_script.kernel_line(linux[2:]), item.file.machine_id if item.file else ""
        return Entry(item.id or item.title, release, line, [linux[1], *initrds], machine_id)

    def trial_body(self, item: Item, line: str) -> List[str]:
        """The item's own preparations, then its kernel with another line."""
        linux = [load for load in self._loads_of(item) if load[0] in LINUX][-1]
        body = [
            item.script[command.start : command.end]
            for command in item.body
            if not any(inner.words[0] in LINUX + INITRD + _NOT_IN_A_TRIAL for inner in grub_script.walk([command]))
        ]
        device = ""
        if item.file:
            device = "($root)"
            body = ["load_video"] if "load_video" in self._functions else []
            body += ["set gfxpayload=keep", "insmod gzio"]
            body += [f"devicetree {device}{path}" for path in item.file.fields.get("devicetree", [])]

        def load(command: str, paths: Sequence[str]) -> str:
            parts = (path.rpartition(")") if path.startswith("(") else (device, "", path) for path in paths)
            return " ".join([command, *(start + end + grub_script.quote(rest) for start, end, rest in parts)])

        body.append(f"{load(linux[0], linux[1:2])} {grub_script.spell(line)}")
        return body + [load(initrd[0], initrd[1:]) for initrd in self._initrds(item)]

    def _initrds(self, item: Item) -> List[List[str]]:
        """Ubuntu's cloud images try without an initrd first. The branch that has one always boots."""
        return [load for load in self._loads_of(item, initrdfail="1") if load[0] in INITRD and load[1:]][-1:]

    def _loads_of(self, item: Item, **overrides: str) -> List[List[str]]:
        if item.file:
            options = grub_script.parse(f"linux {item.file.options}", item.file.path)[0].words
            folder = item.file.get("linux").rpartition("/")[0]
            initrds = [f"{folder}/{name}" for name in self.variables.get("early_initrd", "").split()]
            initrds += " ".join(item.file.fields.get("initrd", [])).split()
            return [
                ["linux", item.file.get("linux"), *grub_script.expand(options[1:], self.variables)],
                ["initrd", *grub_script.expand(initrds, self.variables)],
            ]
        outer, cleared_in = self.variables, set(self.cleared_in)
        self.variables, self._loads, self._steps = dict(outer, **overrides), [], 0
        self._run(item.body, item.script, [])
        self.variables, self.cleared_in = outer, cleared_in
        return self._loads

    def _source(self, path: str, items: List[Item]) -> None:
        text = self._drafts[path] if path in self._drafts else read_existing(self._host, path)
        self._run(grub_script.parse(text or "", path), text or "", items)

    def _run(self, commands: Sequence[Command], script: str, items: List[Item]) -> bool:
        self._depth += 1
        self._steps += len(commands)
        if self._depth > _DEEPEST or self._steps > _MOST_COMMANDS:
            raise Refusal("grub.cfg includes or calls itself without end. Repair or regenerate it.")
        succeeded = False
        for command in commands:
            guesses = self._guesses
            succeeded = self._execute(command, script, items)
            self.variables["?"] = "0" if succeeded else "1"
            self._status_is_a_guess = self._guesses > guesses
        self._depth -= 1
        return succeeded

    def _execute(self, command: Command, script: str, items: List[Item]) -> bool:
        # A device that a variable names is only known at boot, so it stays as it is written.
        words = [word.replace("($", "(\\$", 1) if word.startswith(("($", '"($')) else word for word in command.words]
        name, *arguments = grub_script.expand(words, self.variables) or [""]
        if name == "if":
            return self._run(self._branch(command, script, items), script, items)
        if name == "fwsetup" and arguments == ["--is-supported"]:
            return self.variables["grub_platform"] == "efi" and efi.has_setup_screen(self._host)
        if name in ("[", "test"):
            used = re.findall(r"\$\{?(\?|\w+)", " ".join(words))
            if ("?" in used and self._status_is_a_guess) or ("grub_cpu" in used and "grub_cpu" not in self.variables):
                self._guesses += 1
            return self._test(arguments[:-1] if name == "[" else arguments)
        if name == "function" and arguments and command.blocks:
            self._functions[arguments[0]] = command.blocks[0]
        elif name in ("menuentry", "submenu") and arguments and command.blocks:
            items.append(self._item(name, arguments, command.blocks[0], script))
        elif name in self._functions:
            return self._run(self._functions[name], script, [])
        elif name in ("source", ".") and arguments:
            self._source(arguments[0], items)
        elif name in ("blscfg", "bls_import"):
            self.variables.setdefault("kernelopts", self.variables.get("default_kernelopts", ""))
            items.extend(self._bls_items())
        elif name in LINUX + INITRD:
            self._loads.append([name, *arguments])
        else:
            return self._change_variables(name, arguments)
        return True

    def _branch(self, command: Command, script: str, items: List[Item]) -> List[Command]:
        blocks, guesses = command.blocks, self._guesses
        while len(blocks) > 1 and not self._run(blocks[0], script, items):
            blocks = blocks[2:]
        inner = (one.words[0] for one in grub_script.walk([command]))
        if self._guesses > guesses and items is self.items and {"menuentry", "submenu"} & set(inner):
            self._first_unsure_place = min(self._first_unsure_place, len(items))
        return blocks[:2][-1] if blocks else []

    def _change_variables(self, name: str, arguments: List[str]) -> bool:
        """False for every other command: those probe hardware, and failing is their ordinary answer."""
        block = ""
        if name in ("load_env", "save_env") and arguments[1:] and arguments[0] in ("-f", "--file"):
            block, arguments = arguments[1], arguments[2:]
        if name == "load_env":
            wanted = [argument for argument in arguments if not argument.startswith("-")] or self._environment
            self.variables.update({key: value for key, value in self._environment.items() if key in wanted})
        elif name == "save_env":
            if "next_entry" in arguments and not self.variables.get("next_entry"):
                self.cleared_in.add("" if block.endswith("/grubenv") else block)
        elif name == "unset":
            self.variables.update(dict.fromkeys(arguments, ""))
        elif "=" in name or (name == "set" and arguments):
            variable, __, value = (arguments[0] if name == "set" else name).partition("=")
            self.variables[variable] = value
        else:
            self._guesses += name not in ("true", "false")
            return name == "true"
        return True

    def _item(self, kind: str, arguments: List[str], body: List[Command], script: str) -> Item:
        options = dict(zip(arguments, arguments[1:]))
        options.update(("--id", argument.partition("=")[2]) for argument in arguments if argument.startswith("--id="))
        values = {options.get(option) for option in ("--id", "--class", "--users", "--hotkey")}
        title = next((word for word in arguments if not word.startswith("--") and word not in values), arguments[0])
        children: Optional[List[Item]] = None
        if kind == "submenu":
            outer, children = dict(self.variables), []
            self._run(body, script, children)
            self.variables = outer
        return Item(options.get("--id", ""), title, "--unrestricted" in arguments, body, script, children, None)

    def _bls_items(self) -> List[Item]:
        files = {file.path: file for file in bls.grub_entry_files(self._host)}
        for path, text in self._drafts.items():
            files.pop(path, None)
            if text is not None and path.startswith("/boot/loader/entries/"):
                files[path] = bls.GrubEntryFile(path, text)
        if bls.has_upstream_blscfg(self._host, self._folder):
            ranked = sorted(files.values(), key=lambda file: bls.upstream_grub_key(file.name), reverse=True)
        else:
            ranked = sorted(files.values(), key=lambda file: grub_key(file.name[:-5]), reverse=True)
        return [
            Item(file.name[:-5], file.get("title"), _is_unrestricted(file), [], "", None, file)
            for file in ranked
            if file.get("linux")
        ]

    def _test(self, words: List[str]) -> bool:
        for joiner, combine in (("-o", any), ("-a", all)):
            if joiner in words:
                cut = words.index(joiner)
                return combine([self._test(words[:cut]), self._test(words[cut + 1 :])])
        if len(words) == 3 and words[1] in ("=", "==", "!="):
            return (words[0] == words[2]) != (words[1] == "!=")
        if len(words) == 3 and words[1] in _COMPARISONS:
            left, right = (int(word) if re.fullmatch(r"-?[0-9]+", word) else 0 for word in words[::2])
            return bool(getattr(operator, _COMPARISONS[words[1]])(left, right))
        if words[:1] == ["!"]:
            return not self._test(words[1:])
        if len(words) == 2 and words[0] in ("-e", "-f", "-s", "-d"):
            return self._drafts[words[1]] is not None if words[1] in self._drafts else self._host.exists(words[1])
        if len(words) == 2 and words[0] in ("-n", "-z"):
            return bool(words[1]) == (words[0] == "-n")
        return len(words) == 1 and bool(words[0])
