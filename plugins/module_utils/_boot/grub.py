# SPDX-License-Identifier: GPL-3.0-or-later
"""What all GRUB stacks share: reading the menu, and one-shot boots through next_entry or a flag on the ESP.

The stacks import grub_stores, grub_defaults and drop_in late. A host compiles every import on each module call, and
these would add 25 ms to the 65 ms of a trial's step, which does not use them.
"""

import contextlib
import os
import re
from typing import Dict, List, Optional

from .. import _cmdline as cmdline
from .._errors import MitigationError, Refusal
from .._host import Host
from . import bls, esp_flag, grub_script, grubenv, leaks, storage
from .bls import TRIAL_ID
from .checkpoint import can_lag
from .encryption import PASSPHRASE
from .files import Edits, has_password, load_state, mode_of, overwrite, put, read_existing, shorten, state_text
from .grub_menu import Item, Menu
from .stack import BootStack, Entry, running_line

DEFAULTS = "/etc/default/grub"

_BEGIN = "### BEGIN specfleet trial ###\n"
_END = "### END specfleet trial ###\n"
_MODE = "# The file's own mode: "
_BLOCK = re.compile(f"(\n?){_BEGIN}.*?{_END}", re.DOTALL)
_STORED_LINE = (
    r"(?P<start>\s*(?:options\s+|linux\w*\s+\S+\s+|(?:export\s+|set\s+)?(?:GRUB_\w+|\w*kernelopts)=(?P<quote>[\"']?))|)"
    r"(?P<line>.*?)(?P<end>(?(quote)(?P=quote))\s*)"
)
_WRITABLE = ("ext2", "ext3", "ext4", "xfs", "vfat")
_NO_BLOCK = "btrfs without a usable env_block"
_BUSY = {
    "initrdfail": "Ubuntu's initrd fallback would overwrite the one-shot",
    "prev_entry": "Ubuntu's initrd fallback would overwrite the one-shot",
    "prev_saved_entry": "an old-style one-shot is pending",
    "boot_counter": "boot counting could force another entry",
}


class Grub(BootStack):
    loader = "grub"
    other_writers = "a hand-written entry or a changed script in /etc/grub.d"
    usual_config = "/boot/grub2/grub.cfg"
    # Red Hat's patch: its entries' ids start with digits.
    names_before_numbers = False

    def __init__(self, host: Host, config: Optional[str]) -> None:
        super().__init__(host)
        self.config = config or self.usual_config
        self.grubenv = f"{self.folder()}/grubenv"
        self._custom = f"{self.folder()}/custom.cfg"
        self._menus: Dict[str, Menu] = {}

    def folder(self) -> str:
        return os.path.dirname(self.config)

    def environment(self) -> Dict[str, str]:
        """What GRUB loads at boot."""
        return self.stored_environment() if storage.loader_follows(self.host, self.grubenv) else {}

    def stored_environment(self) -> Dict[str, str]:
        """What GRUB's tools see on the running system."""
        block = read_existing(self.host, self.grubenv) or ""
        variables = grubenv.parse(block) if block.startswith(grubenv.SIGNATURE) else {}
        editor = self._block_editor(variables)
        if editor:
            variables.update(grubenv.parse(self.host.run([editor, self.grubenv, "list"]).stdout))
        return variables

    def menu(self, one_shot: str = "", drafts: Optional[Edits] = None) -> Menu:
        drafts = drafts or {}
        custom = drafts.get(self._custom, self.host.read(self._custom))
        if custom and esp_flag.id_in(custom):
            drafts = {**drafts, self._custom: esp_flag.for_dry_run(custom, one_shot)}
        environment = dict(self.environment(), next_entry="" if esp_flag.id_in(one_shot) else one_shot, initrdfail="")
        # Slow hosts feel each dry run, so one is repeated only when a file that decides it has changed.
        entries = [(file.path, file.text) for file in bls.entry_files(self.host, "/boot")]
        key = repr((environment, drafts, entries, self.host.read(self.config), custom))
        if key not in self._menus:
            self._menus[key] = Menu(self.host, self.config, environment, drafts)
        return self._menus[key]

    def entries(self) -> List[Entry]:
        menu = self.menu()
        found = (menu.entry(item) for item in menu.leaves() if not self._is_ours(item.id))
        return [entry for entry in found if entry]

    def default_entry(self) -> Entry:
        return self._chosen(self.menu())

    def next_entry(self) -> Entry:
        return self._chosen(self.menu(esp_flag.pending(self.host) or self.environment().get("next_entry", "")))

    def notes(self) -> List[str]:
        ignored = not self.environment() and grubenv.parse(self.host.read(self.grubenv) or "")
        return [f"GRUB cannot load {self.grubenv}, so it boots without {', '.join(ignored)}."] if ignored else []

    def needed(self, edits: Edits) -> Edits:
        """/etc/kernel/cmdline must stay newer than the other template, so it is written even if it is the same."""
        needed = super().needed(edits)
        if DEFAULTS in needed and edits.get(leaks.TEMPLATE):
            needed.pop(leaks.TEMPLATE, None)
            needed[leaks.TEMPLATE] = edits[leaks.TEMPLATE]
        return needed

    def disarm_command(self) -> List[str]:
        flags = esp_flag.paths(self.host) if self._unwritable() else []
        if flags:
            return ["rm", "-f", *flags]
        return [self.host.which("grub2-editenv") or "grub-editenv", self.grubenv, "unset", "next_entry"]

    def clean_up(self) -> List[str]:
        done = super().clean_up()
        # Once more, to tell of a flag that could not be removed.
        esp_flag.remove(self.host)
        return done

    def _chosen(self, menu: Menu) -> Entry:
        item = menu.chosen(self.names_before_numbers)
        if item is None:
            raise Refusal(f"{self.config} is missing, unreadable or has no entry. Run as root, or regenerate it.")
        entry = menu.entry(item)
        if entry is None:
            raise Refusal(
                f"GRUB's default entry '{item.title}' does not start Linux itself (Xen, or another loader). "
                "Make a Linux entry the default, or set the parameters by hand."
            )
        return entry

    def _block_editor(self, variables: Dict[str, str]) -> Optional[str]:
        """On btrfs, next_entry lives in a reserved sector that only the distribution's own tool reaches."""
        return self.host.which("grub2-editenv", "grub-editenv") if variables.get("env_block") else None

    def _one_shot(self) -> str:
        """Ours counts even where GRUB cannot see it, so that it gets cancelled."""
        stored = self.stored_environment().get("next_entry", "")
        is_seen = self._is_ours(stored) or storage.loader_follows(self.host, self.grubenv)
        return esp_flag.pending(self.host) or (stored if is_seen else "")

    def _tool(self, name: str) -> str:
        return f"grub-{name}" if self.folder() == "/boot/grub" else f"grub2-{name}"

    def _is_ours(self, entry_id: str) -> bool:
        return entry_id.endswith(TRIAL_ID)

    def _set_one_shot(self, trial: Optional[Edits]) -> None:
        entry_id = self._id_in(trial) if trial else ""
        if esp_flag.id_in(entry_id):
            esp_flag.set_flag(self.host, esp_flag.find(self.host), entry_id)
            return
        if esp_flag.pending(self.host):
            esp_flag.remove(self.host)
        if trial or self.one_shot_pending():
            self._set_next_entry(entry_id)

    def _set_next_entry(self, entry_id: str) -> None:
        block = read_existing(self.host, self.grubenv)
        variables = grubenv.parse(block or "")
        editor = self._block_editor(variables)
        if editor:
            arguments = ["set", f"next_entry={entry_id}"] if entry_id else ["unset", "next_entry"]
            self.host.run([editor, self.grubenv, *arguments])
            os.sync()
            return
        state = load_state(self.host, leaks.STATE)
        if entry_id and "grubenv" not in state:
            state["grubenv"] = "missing" if block is None else "empty" if "next_entry" in variables else "unset"
            put(self.host, leaks.STATE, state_text(state))
        value = entry_id or ("" if state.get("grubenv") == "empty" else None)
        updated = grubenv.with_value(block or grubenv.BLANK, "next_entry", value)
        if block is None:
            put(self.host, self.grubenv, updated)
        elif updated == grubenv.BLANK and state.get("grubenv") == "missing":
            put(self.host, self.grubenv, None)
        else:
            # GRUB replays no journal, so after a power cut it could miss a renamed file.
            overwrite(self.host, self.grubenv, updated)

    def _tidy_up(self) -> None:
        """GRUB leaves an empty next_entry behind, so grubenv gets back the form that it had."""
        found = load_state(self.host, leaks.STATE).get("grubenv")
        block = self.host.read(self.grubenv) or ""
        if found in ("missing", "unset") and grubenv.parse(block).get("next_entry") == "":
            block = grubenv.with_value(block, "next_entry", None)
            overwrite(self.host, self.grubenv, block)
        if found == "missing" and block == grubenv.BLANK:
            put(self.host, self.grubenv, None)

    def _id_in(self, trial: Edits) -> str:
        if self._custom in trial:
            return esp_flag.id_in(trial[self._custom] or "") or TRIAL_ID
        return os.path.basename(next(iter(trial)))[: -len(".conf")]

    def _obstacles(self, waiver: str) -> List[str]:
        found = super()._obstacles(waiver)
        if waiver == PASSPHRASE and re.search(r"(?m)^\s*cryptomount\s", self.host.read(self.config) or ""):
            found.append("GRUB asks for a passphrase to open an encrypted disk. Keep /boot unencrypted")
        return found

    def _line_refusals(self) -> List[str]:
        if self.menu().variables.get("check_signatures") == "enforce" or self.host.exists(f"{self.config}.sig"):
            return ["GRUB accepts only signed configuration files here. Change and sign them with your own tools."]
        item = self.menu().chosen(self.names_before_numbers)
        if item and item.file and item.file.line_that_hides_options():
            return [
                f"GRUB misses the default entry's options because of {item.file.path}, line "
                f"{item.file.line_that_hides_options()}. Give that line a key, a space and a value, or remove it."
            ]
        return []

    def _one_shot_refusals(self) -> List[str]:
        refusals = self._grubenv_refusals()
        running = running_line(self.host) or ""
        if not any(token.startswith("BOOT_IMAGE=") for token in cmdline.split(running)):
            refusals.append(
                "The running kernel was not started by GRUB (no BOOT_IMAGE= in /proc/cmdline). Reboot through GRUB."
            )
        environment = self.environment()
        return refusals + [
            f"grubenv has {name}={environment[name]}: {why}. "
            f"Let start-up finish, or unset it with {self._tool('editenv')}."
            for name, why in _BUSY.items()
            if environment.get(name)
        ]

    def _grubenv_refusals(self) -> List[str]:
        block = read_existing(self.host, self.grubenv)
        variables = grubenv.parse((block or "").replace("\r", ""))
        if not storage.loader_follows(self.host, self.grubenv):
            return [
                f"{self.grubenv} is a link to {self.host.resolve(self.grubenv)}, which GRUB cannot follow, so a trial "
                "would not start. Replace the link with a copy of that file, after checking its values: they will "
                "then decide what boots."
            ]
        if block is not None and not (
            block.startswith(grubenv.SIGNATURE) and os.path.getsize(self.host.path(self.grubenv)) % 512 == 0
        ):
            editor = f"{self._tool('editenv')} {self.grubenv}"
            keep = f" That empties it, so before any reboot set {', '.join(variables)} again with '{editor} set'."
            return [
                f"{self.grubenv} is not a valid environment block. Keep a copy, and make a new one with "
                f"'{editor} create'.{keep if variables else ''}"
            ]
        if storage.mount_of(self.host, self.grubenv) is None:
            return [f"The mount table does not show where {self.grubenv} is stored. Mount /proc."]
        try:
            self._esp()
        except Refusal as no_esp:
            return [
                f"GRUB cannot clear a one-shot in {self.grubenv}, which is on {self._unwritable()}, so a trial would "
                f"boot every time. {no_esp} {self._way_to_a_writable_grubenv()}"
            ]
        return []

    def _unwritable(self) -> Optional[str]:
        """The storage that keeps GRUB from writing its own environment, if any does."""
        mount = storage.mount_of(self.host, self.grubenv)
        if mount is None:
            return None
        obstacle = None if mount.filesystem in (*_WRITABLE, "btrfs") else mount.filesystem
        obstacle = obstacle or storage.abstraction(self.host, mount)
        variables = grubenv.parse(self.host.read(self.grubenv) or "")
        if not obstacle and mount.filesystem == "btrfs" and not self._block_editor(variables):
            return _NO_BLOCK
        return obstacle

    def _way_to_a_writable_grubenv(self) -> str:
        if self._unwritable() == _NO_BLOCK:
            if grubenv.parse(self.host.read(self.grubenv) or "").get("env_block"):
                return f"Install {self._tool('editenv')}, which alone reaches that block."
            if "env_block" in (self.host.read(self.config) or ""):
                return f"Run '{self._tool('editenv')} - unset next_entry' once, which makes that block."
        return "Move /boot to ext4, XFS or FAT on a plain partition."

    def _esp(self) -> Optional[esp_flag.Esp]:
        """Where the one-shot goes if it cannot go in grubenv."""
        return esp_flag.find(self.host) if self._unwritable() else None

    def _trial_files(self, model: Entry, line: str) -> Edits:
        menu = self.menu()
        item = next(item for item in menu.leaves() if menu.entry(item) == model)
        block = self.host.read(self.grubenv) or grubenv.BLANK
        reserved_sector = bool(self._block_editor(grubenv.parse(block)))
        problem = ""
        esp = self._esp()
        for trial in self._placements(menu, item, line, esp):
            drafts = dict(trial)
            if not esp:
                drafts[self.grubenv] = grubenv.with_value(block, "next_entry", self._id_in(trial))
            armed = self.menu(self._id_in(trial), drafts)
            chosen = armed.chosen(self.names_before_numbers)
            if not esp and not any(bool(cleared) == reserved_sector for cleared in armed.cleared_in):
                problem = "has no one-shot logic: it does not act on next_entry and clear it"
            elif not any(self._is_ours(offered.id) for offered in armed.items):
                problem = "does not include custom.cfg, where the trial entry goes"
            elif not chosen or not self._is_ours(chosen.id):
                problem = "has no one-shot logic: it overrides next_entry with a fixed default"
            elif self._chosen(self.menu("", drafts)) != self.default_entry():
                raise Refusal(
                    f"A trial entry would displace GRUB's default. Pin that with {self._tool('set-default')}."
                )
            else:
                if not esp:
                    self._require_safe_loss(next(iter(trial)))
                return trial
        raise Refusal(
            f"{self.config} {problem}. "
            f"Regenerate it with {self._tool('mkconfig')} and the stock scripts in /etc/grub.d."
        )

    def _require_safe_loss(self, path: str) -> None:
        """GRUB answers a one-shot whose entry it cannot see with its first entry, not with the default."""
        if not can_lag(self.host, path):
            return
        menu, default = self.menu(f"lost_{TRIAL_ID}"), self.default_entry()
        item = menu.chosen(self.names_before_numbers)
        first = menu.entry(item) if item else None
        if first is None or (first.files, first.line) != (default.files, default.line):
            raise Refusal(
                f"{path} is on a root file system whose journal cannot be emptied, so after a power cut GRUB could "
                f"miss the trial entry and boot its first entry, which differs from the default '{default.id}'. "
                "Make the first entry the default, remove the entries before the default, or give /boot a partition."
            )

    def _placements(self, menu: Menu, item: Item, line: str, esp: Optional[esp_flag.Esp]) -> List[Edits]:
        """custom.cfg first: it comes after all other entries, and no generator rewrites it."""
        default = menu.chosen(self.names_before_numbers) or item
        flags = " --unrestricted" if item.unrestricted or default.unrestricted else ""
        body = "".join(f"\t{command}\n" for command in menu.trial_body(item, line))
        entry_id = esp_flag.entry_id(leaks.marker_of(line)) if esp else TRIAL_ID
        entry = f"menuentry 'specfleet trial (one boot only)'{flags} --id {entry_id} {{\n{body}}}\n"
        if esp:
            entry = esp_flag.gated(self.host, esp, entry_id, entry)
        others = self._custom_without_trial()
        # A password makes the file private, but only for as long as the block is there.
        mode = mode_of(self.host, self._custom) if has_password(entry) else None
        block = _BEGIN + ("" if mode is None else f"{_MODE}{mode:o}\n") + entry + _END
        placements: List[Edits] = [{self._custom: block if others is None else f"{others}\n{block}"}]
        if item.file and not esp:
            # Version 0 under the entry's own prefix ranks below every kernel, present or future, like the rescue entry.
            prefix = re.split(r"-(?=\d+\.)", item.id)[0]
            name = f"{prefix}-0-{TRIAL_ID}" if prefix != item.id else f"a-{TRIAL_ID}"
            placements.append({f"/boot/loader/entries/{name}.conf": item.file.as_trial(grub_script.spell(line))})
        return placements

    def _custom_without_trial(self) -> Optional[str]:
        """None if the file is missing or was made by us, whose block then has no line break before it."""
        text = read_existing(self.host, self._custom)
        found = _BLOCK.search(text or "")
        if text is None or not found:
            return text
        before, after = text[: found.start()], text[found.end() :]
        if not (before or after or found.group(1)):
            return None
        return before + ("\n" if before and after and not before.endswith("\n") else "") + after

    def _remove_trial(self) -> bool:
        # The flag is spent by now, so an ESP that takes no writes must not keep the host in its trial.
        with contextlib.suppress(MitigationError):
            esp_flag.remove(self.host)
        others = self._custom_without_trial()
        text = self.host.read(self._custom)
        had_block = others != text
        if had_block:
            mode = re.search(f"{_BEGIN}{_MODE}([0-7]{{1,4}})\n", text or "")
            shorten(self.host, self._custom, others, int(mode.group(1), 8) if mode else None)
        return bls.remove_trials(self.host, "/boot") or had_block

    def _has_file(self, entry: Entry, path: str) -> bool:
        """GRUB's paths start at a partition's top: /boot may be missing from them, and a btrfs subvolume added."""
        path = re.sub(r"^\(.*?\)", "", path)
        return any(map(self.host.exists, (f"/boot{path}", path, "/boot/" + path.rpartition("/boot/")[2])))

    def _files_that_could_leak(self) -> List[leaks.LineFile]:
        drop_ins = [f"{DEFAULTS}.d/{name}" for name in self.host.list_dir(f"{DEFAULTS}.d", "*.cfg")]
        paths = [self.config, self.grubenv, DEFAULTS, *drop_ins]
        return [leaks.LineFile(path, _STORED_LINE, "#" if path == self.grubenv else "") for path in paths]
