# SPDX-License-Identifier: GPL-3.0-or-later
"""A host whose loader we cannot drive, such as ostree's or a UKI's. What it runs is taken for its default entry.

That is enough for a trial by kexec, which needs only a kernel, its initramfs files and its line.
"""

import re
from typing import Iterator, List, Optional

from .. import _cmdline as cmdline
from .._errors import Refusal
from .._host import Host
from .._secrets import unmask
from . import bls, efi, leaks, pe
from .bls import EntryFile
from .files import PARTITIONS, Edits, load_state
from .line_edit import LineEdit
from .stack import BootStack, Entry, release_of, running_line

_INITRAMFS_NAMES = ("/boot/initrd.img-{}", "/boot/initramfs-{}.img", "/boot/initrd-{}")
_MICROCODE_FILES = ("/boot/intel-ucode.img", "/boot/amd-ucode.img")


class Undriven(BootStack):
    loader = name = "undriven"
    is_driven = False

    def __init__(self, host: Host, reason: str) -> None:
        super().__init__(host)
        self._reason = reason
        self._is_ostree = host.exists("/run/ostree-booted")
        self._release = host.value("/proc/sys/kernel/osrelease")

    def default_entry(self) -> Entry:
        if self._is_ostree:
            return self._deployment()
        line = self._approved_line()
        if efi.variable(self.host, "StubInfo"):
            found = (Entry(path, self._release, line, [path]) for path in self._unified_images())
        else:
            found = (one for one in self._plain_entries(line) if self._has_file(one, one.files[0]))
        entry = next(found, None)
        if entry is None:
            raise Refusal(
                f"kexec needs the files of the running kernel, {self._release}, and they are not under /boot or /efi. "
                "Mount that partition, or reboot if an update has replaced them."
            )
        return entry

    def default_line(self) -> str:
        """The way home asks for this, and must not depend on the kernel's files."""
        return self._deployment().line if self._is_ostree else self._approved_line()

    def entry_for_trial(self, line: str, kernel: Optional[str]) -> Entry:
        """Each of ostree's deployments has its own /etc, so a trial of another would lack its return timer."""
        named = [token for token in cmdline.split(self.default_line()) if token.startswith("ostree=")]
        is_booted = all(cmdline.contains(running_line(self.host) or "", token) for token in named)
        if not is_booted or self.host.exists("/run/ostree/staged-deployment"):
            raise Refusal("Another ostree deployment waits for the next boot. Reboot into it first.")
        return super().entry_for_trial(line, kernel)

    def entries(self) -> List[Entry]:
        return [self.default_entry()]

    def next_entry(self) -> Entry:
        return self.default_entry()

    def template_line(self) -> Optional[str]:
        return None

    def folder(self) -> str:
        return "/boot"

    def disarm_command(self) -> List[str]:
        return ["true"]

    def edits(self, change: LineEdit) -> Edits:
        raise Refusal(self._reason)

    def _approved_line(self) -> str:
        """In a trial, the line that was running when the first one was armed."""
        running = running_line(self.host) or ""
        marker = leaks.marker_of(running)
        if not marker:
            return leaks.inheritable(running)
        trial = load_state(self.host, leaks.STATE).get("trials", {}).get(marker)
        if trial is None:
            raise Refusal("The host is in a trial boot, and its approved line is not known. Reboot it.")
        return unmask(trial["approved"], running)

    def _deployment(self) -> Entry:
        files = [file for file in bls.entry_files(self.host, "/boot") if file.get("linux")]
        if not files:
            raise Refusal("No ostree entry is readable in /boot/loader/entries. Run as root, with /boot mounted.")
        return self._entry(max(files, key=lambda file: bls.systemd_key(file.get("version"))))

    def _plain_entries(self, line: str) -> Iterator[Entry]:
        for partition in PARTITIONS:
            for entry in map(self._entry, bls.entry_files(self.host, partition)):
                tokens = cmdline.kernel_tokens(leaks.inheritable(entry.line))
                if entry.release == self._release and all(cmdline.contains(line, token) for token in tokens):
                    yield entry._replace(line=line)
        initramfs = [name.format(self._release) for name in _INITRAMFS_NAMES]
        files = [*filter(self.host.exists, _MICROCODE_FILES), *list(filter(self.host.exists, initramfs))[:1]]
        yield Entry(self._release, self._release, line, [f"/boot/vmlinuz-{self._release}", *files])

    def _entry(self, file: EntryFile) -> Entry:
        """Without GRUB's variables: CoreOS has one that is set on the first boot only."""
        options, initrds = (
            [word for word in cmdline.split(" ".join(file.fields.get(key, []))) if not word.startswith("$")]
            for key in ("options", "initrd")
        )
        release = release_of(file.get("linux")) or file.get("version")
        return Entry(file.path, release, " ".join(options), [file.get("linux"), *initrds])

    def _unified_images(self) -> Iterator[str]:
        """Those with the running kernel, first the one that the firmware or the loader says it started."""
        names = ("StubImageIdentifier", "LoaderEntrySelected", "LoaderImageIdentifier")
        started = [efi.variable(self.host, name).rpartition("\\")[2].lower() for name in names]
        paths = [
            f"{partition}/EFI/{folder}/{name}"
            for partition in PARTITIONS
            for folder in self.host.list_dir(f"{partition}/EFI")
            for name in self.host.list_dir(f"{partition}/EFI/{folder}", "*.[eE][fF][iI]")
        ]
        for partition in PARTITIONS:
            named = (file.get(key) for file in bls.entry_files(self.host, partition) for key in ("uki", "efi", "linux"))
            paths += filter(self.host.exists, (f"{partition}/{path.lstrip('/')}" for path in named if path))
        # A boot counter in the name is dropped once the boot has succeeded.
        plain = [re.sub(r"\+[\d-]+\.", ".", name) for name in started]
        for path in sorted(paths, key=lambda path: path.rpartition("/")[2].lower() not in started + plain):
            uki = pe.sections(self.host, pe.whole(self.host, path))
            if ".linux" in uki and pe.release_in(self.host, uki) == self._release:
                yield path

    def _has_file(self, entry: Entry, path: str) -> bool:
        return self.path_of(entry, path) is not None

    def _one_shot(self) -> str:
        return efi.variable(self.host, "LoaderEntryOneShot")

    def _is_ours(self, entry_id: str) -> bool:
        return False

    def _remove_trial(self) -> bool:
        return False

    def _line_refusals(self) -> List[str]:
        return [self._reason]

    def _one_shot_refusals(self) -> List[str]:
        return []

    def _set_one_shot(self, trial: Optional[Edits]) -> None:
        raise Refusal(self._reason)

    def _trial_files(self, model: Entry, line: str) -> Edits:
        raise Refusal(self._reason)
