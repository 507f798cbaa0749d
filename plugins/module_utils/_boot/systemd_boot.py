# SPDX-License-Identifier: GPL-3.0-or-later
"""systemd-boot with Type 1 entries."""

import fnmatch
import re
from typing import List, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import Refusal
from .._host import Host
from . import bls, efi, storage
from .bls import EntryFile, old_systemd_key, systemd_key
from .files import PARTITIONS, Edits
from .line_edit import LineEdit
from .own_entries import is_own
from .stack import BootStack, Entry, release_of
from .stores import edit_kernel_template, edit_options, kernel_template

# The first ranks below other names from version 248 on, the second before that.
_TRIAL_NAMES = (f"a{bls.TRIAL_SUFFIX}", f"0{bls.TRIAL_SUFFIX}")
_COUNTER = re.compile(r"\+(\d+)(?:-\d+)?(?=\.(conf|efi)$)")
_PE_HEADERS = 4096


def partitions(host: Host) -> List[str]:
    """The ESP and XBOOTLDR. Entries elsewhere, such as GRUB's in /boot, are out of the firmware's reach."""
    # Listing comes first, because it mounts an automounted partition.
    found = [path for path in PARTITIONS if host.list_dir(f"{path}/loader") or host.list_dir(f"{path}/EFI/Linux")]
    found = list({host.resolve(path): path for path in found}.values())
    filesystems = {mount.point: mount.filesystem for mount in storage.mounts(host)}
    on_fat = [path for path in found if filesystems.get(host.resolve(path)) == "vfat"]
    if any(host.list_dir(f"{path}/EFI/systemd/drivers") for path in on_fat):
        return [path for path in found if host.resolve(path) in filesystems]
    return on_fat if on_fat or host.is_live else found


def _id_of(name: str) -> str:
    return _COUNTER.sub("", name.lower())


class SystemdBoot(BootStack):
    loader = name = "systemd-boot"
    booted_in_lab = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._info = efi.variable(host, "LoaderInfo")
        # The loader's own, which can be older than bootctl's. A tree that does not say is taken to be recent.
        found = re.match(r"systemd-boot v?(\d+)", self._info)
        self._version = int(found.group(1)) if found else 257

    def entries(self) -> List[Entry]:
        return [self._entry(file) for file in self._ranked() if file.get("linux") and not file.is_trial]

    def default_entry(self) -> Entry:
        return self._entry(self._chosen(self._ranked()))

    def next_entry(self) -> Entry:
        return self._entry(self._chosen(self._ranked(), self._one_shot()))

    def folder(self) -> str:
        ranked = self._ranked()
        return f"{self._chosen(ranked).partition if ranked else '/boot'}/loader/entries"

    def template_line(self) -> Optional[str]:
        return kernel_template(self.host, drops_quotes=True)

    def edits(self, change: LineEdit) -> Edits:
        template = edit_kernel_template(self.host, change, self.known_default_line() or "", drops_quotes=True)
        return {**self.entry_edits(change), **template}

    def entry_edits(self, change: LineEdit) -> Edits:
        line = self.known_default_line()
        edits: Edits = {}
        if line is not None:
            ranked = self._ranked()
            default = self._chosen(ranked)
            # The default entry goes last, so that a change which is cut short is seen to be incomplete.
            for file in sorted(ranked, key=lambda file: file is default):
                if file.get("linux") and not file.is_trial and self._same_system(file, default):
                    own = self._entry(file).line
                    edits[file.path] = edit_options(file, change.for_entry(own, line)(own))
        return edits

    def disarm_command(self) -> List[str]:
        return ["bootctl", "set-oneshot", ""]

    def notes(self) -> List[str]:
        names = [file.name for file in self._ranked()] + self._images()
        return [
            f"The configured default '{pattern}' matches no entry, so systemd-boot goes by its sort order."
            for pattern in self._default_patterns()
            if not any(self._matches(name, pattern) for name in names)
        ]

    def _partitions(self) -> List[str]:
        return partitions(self.host)

    def _same_system(self, file: EntryFile, default: EntryFile) -> bool:
        entry, default_line = self._entry(file), self._entry(default).line
        if bls.root_of(entry.line) and bls.root_of(default_line):
            return is_own(self.host, entry.line, default_line, entry.release, entry.machine_id)
        return file.get("machine-id") == default.get("machine-id")

    def _entry(self, file: EntryFile) -> Entry:
        initrds = file.fields.get("initrd", [])
        release = release_of(file.get("linux")) or file.get("version") or None
        line = " ".join(cmdline.split(" ".join(file.fields.get("options", []))))
        return Entry(file.path, release, line, [file.get("linux"), *initrds], file.machine_id)

    def _has_file(self, entry: Entry, path: str) -> bool:
        return self.host.exists(f"{entry.id.rpartition('/loader/entries/')[0]}/{path}")

    def _ranked(self, draft: Optional[EntryFile] = None) -> List[EntryFile]:
        """The entries that the loader offers, its favourite first."""
        files = [file for partition in self._partitions() for file in bls.entry_files(self.host, partition)]
        if draft:
            files = [*(file for file in files if not file.is_trial), draft]
        bootable = [
            file
            for file in files
            if self.host.exists(f"{file.partition}/{file.get('linux') or file.get('efi') or '?'}")
        ]
        # A tree may have been copied without its kernels.
        files = bootable if bootable or self.host.is_live else files
        newness = systemd_key if self._version >= 248 else old_systemd_key
        files.sort(key=lambda file: newness(_id_of(file.name)), reverse=True)
        if self._version >= 251:
            keyed = [file for file in files if file.get("sort-key")]
            keyed.sort(key=lambda file: newness(file.get("version")), reverse=True)
            keyed.sort(key=lambda file: (file.get("sort-key"), file.get("machine-id")))
            files = keyed + [file for file in files if not file.get("sort-key")]
        return sorted(files, key=lambda file: bool(re.search(r"\+0+(-\d+)?\.conf$", file.name)))

    def _images(self) -> List[str]:
        folders = [f"{partition}/EFI/Linux" for partition in self._partitions()]
        return [name for folder in folders for name in self.host.list_dir(folder, "*.[eE][fF][iI]")]

    def _default_patterns(self) -> List[str]:
        configs = [self.host.read(f"{partition}/loader/loader.conf") for partition in self._partitions()]
        configured = dict(bls.settings(next(filter(None, configs), ""))).get("default", "")
        saved = efi.variable(self.host, "LoaderEntryLastBooted")
        patterns = (efi.variable(self.host, "LoaderEntryDefault"), configured)
        return list(filter(None, (saved if pattern == "@saved" else pattern for pattern in patterns)))

    def _matches(self, name: str, pattern: str) -> bool:
        entry_id = _id_of(name) if self._version >= 257 else name.lower()
        if self._version < 245:
            entry_id = entry_id.rpartition(".")[0]
        return fnmatch.fnmatchcase(entry_id, pattern.lower())

    def _chosen(self, ranked: Sequence[EntryFile], one_shot: str = "") -> EntryFile:
        images = self._images()
        for pattern in [*filter(None, [one_shot]), *self._default_patterns(), "*"]:
            image = next((name for name in images if self._matches(name, pattern)), None)
            if image:
                raise Refusal(
                    f"The default may be the unified kernel image {image}, whose command line is built in. Rebuild "
                    "and sign it with your own tools, or make a Type 1 entry the default with 'bootctl set-default'."
                )
            file = next((file for file in ranked if self._matches(file.name, pattern)), None)
            if file and file.get("linux"):
                return file
            if file or pattern.startswith("auto-"):
                raise Refusal(
                    f"systemd-boot's default '{file.name if file else pattern}' is not an entry with a 'linux' line. "
                    "Choose one with 'bootctl set-default'."
                )
        raise Refusal(
            "No systemd-boot entry is readable in /efi, /boot/efi or /boot. Run as root, with the ESP mounted there."
        )

    def _line_refusals(self) -> List[str]:
        if not (self.entries() or self._images() or efi.variable(self.host, "StubInfo")):
            return []
        default = self._chosen(self._ranked())
        headers = self.host.read_bytes(f"{default.partition}/{default.get('linux')}", _PE_HEADERS)
        built_in = b".cmdline" in headers if headers else bool(efi.variable(self.host, "StubInfo"))
        if built_in and efi.secure_boot(self.host):
            return [
                "The kernel is a signed unified kernel image (UKI) with a built-in command line, so under Secure Boot "
                "it ignores the loader's. Rebuild and sign it with your own tools."
            ]
        if built_in and not default.get("options"):
            return [
                "The kernel is a unified kernel image (UKI), whose built-in command line any option would replace. "
                f"Copy that whole line into an 'options' line of {default.path}."
            ]
        return []

    def _one_shot(self) -> str:
        return efi.variable(self.host, "LoaderEntryOneShot")

    def _is_ours(self, entry_id: str) -> bool:
        return any(entry_id.lower() in (name, name[: -len(".conf")]) for name in _TRIAL_NAMES)

    def _set_one_shot(self, trial: Optional[Edits]) -> None:
        name = next(iter(trial)).rpartition("/")[2] if trial else None
        efi.set_one_shot(self.host, name[: -len(".conf")] if name and self._version < 245 else name)

    def _one_shot_refusals(self) -> List[str]:
        if not self._info.startswith("systemd-boot"):
            return [
                "The EFI variables are unavailable or do not name systemd-boot, so no one-shot can be set. "
                "Boot through systemd-boot with efivarfs mounted (real-time kernels also need efi=runtime)."
            ]
        refusals = []
        mount = storage.mount_of(self.host, efi.FOLDER)
        if mount and mount.filesystem == "efivarfs" and mount.read_only:
            refusals.append(
                "The EFI variables are read-only, so no one-shot can be set. "
                f"If the firmware can store them, mount {efi.FOLDER} read-write."
            )
        if self._version < 240:
            refusals.append("systemd-boot is older than version 240 and has no one-shot. Run 'bootctl update'.")
        if self.host.is_live and not self.host.which("bootctl"):
            refusals.append("bootctl is needed to set a one-shot. Install the package that has it.")
        return refusals

    def _trial_files(self, model: Entry, line: str) -> Edits:
        ranked = self._ranked()
        source = next(file for file in ranked if file.path == model.id)
        default = self._chosen([file for file in ranked if not file.is_trial])
        for name in _TRIAL_NAMES:
            draft = EntryFile(f"{source.partition}/loader/entries/{name}", source.as_trial(bls.keep_quotes(line)))
            if self._chosen(self._ranked(draft)).path == default.path:
                return {draft.path: draft.text}
        raise Refusal(
            f"A trial entry would become systemd-boot's default. Pin that with 'bootctl set-default {default.name}'."
        )

    def _remove_trial(self) -> bool:
        removed = [bls.remove_trials(self.host, partition) for partition in PARTITIONS]
        return any(removed)
