# SPDX-License-Identifier: GPL-3.0-or-later
"""Proxmox with its boot tool, which copies kernels and a menu to several ESPs. Without the tool it is Debian's GRUB.

Each ESP gets the lines that 'proxmox-boot-tool refresh' would write, but from us. The tool overwrites the kernels in
place, succeeds when it has skipped an ESP, may change the default kernel, and cannot be undone.
"""

import os
from typing import List, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import Refusal
from .._host import Host
from . import bls, leaks, storage, unfinished
from .files import ESP_MOUNTS, Edits, read_existing
from .grub_stacks import DebianGrub
from .line_edit import LineEdit, rewrite
from .proxmox_esps import ESP_LIST, Esps, open_esps
from .stack import BootStack, Entry
from .systemd_boot import SystemdBoot

_REFRESH = "Run 'proxmox-boot-tool refresh'"


class _OnEveryEsp(BootStack):
    """The stack reads the first ESP, and has a mirror that reads each of the others."""

    booted_in_lab = False
    other_writers = "a run of proxmox-boot-tool at the same time"

    def _open(self, esps: Esps, mirrors: Sequence[BootStack]) -> None:
        self._esps, self._mirrors = esps, mirrors
        # The ESPs then differ until that change is resolved, which goes by the first.
        self._was_cut_short = self.host.exists(unfinished.NOTE)

    def default_entry(self) -> Entry:
        if self._esps.problems:
            raise Refusal(self._esps.problems[0])
        if not self._esps.folders:
            raise Refusal(f"None of the ESPs in {ESP_LIST} is there. See 'proxmox-boot-tool status'.")
        default = super().default_entry()  # type: ignore[safe-super]  # The loader's class comes next.
        for mirror, folder in zip([] if self._was_cut_short else self._mirrors, self._esps.folders[1:]):
            try:
                other = mirror.default_entry()
            except Refusal as error:
                raise Refusal(f"The ESP {os.path.basename(folder)} cannot boot. {error} {_REFRESH}.") from error
            if (other.release, other.line) != (default.release, default.line):
                raise Refusal(
                    f"The firmware may start any ESP, and they differ: {os.path.basename(self._esps.folders[0])} boots "
                    f"{default.release} with '{default.line}', and {os.path.basename(folder)} boots {other.release} "
                    f"with '{other.line}'. {_REFRESH}."
                )
        return default

    def notes(self) -> List[str]:
        return super().notes() + self._absent_esps()

    def _store_refusals(self) -> List[str]:
        full = [refusal for folder in self._esps.folders[1:] for refusal in storage.write_refusals(self.host, folder)]
        return super()._store_refusals() + self._absent_esps() + full

    def _absent_esps(self) -> List[str]:
        return [
            f"The ESP {uuid} is missing, and would come back with the kernel command line that it had. Attach its "
            "disk, or run 'proxmox-boot-tool clean'."
            for uuid in self._esps.absent
        ]

    def _files_that_could_leak(self) -> List[leaks.LineFile]:
        others = [file for mirror in self._mirrors for file in mirror._files_that_could_leak()]
        return super()._files_that_could_leak() + others


class _SystemdBootEsp(SystemdBoot):
    def __init__(self, host: Host, folders: List[str]) -> None:
        super().__init__(host)
        self._folders = folders

    def _partitions(self) -> List[str]:
        return self._folders

    def _files_that_could_leak(self) -> List[leaks.LineFile]:
        return [leaks.LineFile(file.path) for file in self._ranked() if not file.is_trial]


class ProxmoxSystemdBoot(_OnEveryEsp, _SystemdBootEsp):
    name = "proxmox-systemd-boot"

    def __init__(self, host: Host) -> None:
        esps = open_esps(host)
        _SystemdBootEsp.__init__(self, host, esps.folders[:1])
        self._others = [_SystemdBootEsp(host, [folder]) for folder in esps.folders[1:]]
        self._open(esps, self._others)

    def template_line(self) -> Optional[str]:
        """The tool reads the first line, even if that is empty or a comment."""
        text = read_existing(self.host, leaks.TEMPLATE)
        return None if text is None else " ".join(cmdline.split(bls.split_quotes(text.partition("\n")[0])[1]))

    def edits(self, change: LineEdit) -> Edits:
        edits: Edits = {}
        for esp in [*self._others, self]:
            edits.update(esp.entry_edits(change))
        template = self.template_line()
        if template is None:
            return {**edits, leaks.TEMPLATE: " ".join(change.apply_to_default(self.default_line())) + "\n"}
        first, end, rest = (self.host.read(leaks.TEMPLATE) or "").partition("\n")
        start, line, close = bls.split_quotes(first)
        first = start + rewrite([line], change.apply_to_default(template))[0] + close
        return {**edits, leaks.TEMPLATE: first + end + rest}

    def _store_refusals(self) -> List[str]:
        template = self.template_line()
        if bls.root_of(template or "") or (template is None and self._esps.folders):
            return super()._store_refusals()
        return [f"proxmox-boot-tool needs root= on the first line of {leaks.TEMPLATE}. Put all parameters there."]

    def _trial_files(self, model: Entry, line: str) -> Edits:
        """On every ESP. The one-shot is in the firmware, so whichever loader starts uses it up."""
        trial = super()._trial_files(model, line)
        for esp in self._others:
            same = next((entry for entry in esp.entries() if entry.release == model.release), None)
            if same is None:
                raise Refusal(f"The kernel {model.release} is not on every ESP. {_REFRESH}.")
            trial.update(esp._trial_files(same, line))
        return trial

    def _remove_trial(self) -> bool:
        removed = [bls.remove_trials(self.host, folder) for folder in self._esps.folders]
        return any(removed)


class ProxmoxGrub(_OnEveryEsp, DebianGrub):
    name = "proxmox-grub"
    # Under the boot tool, grub-mkconfig starts a refresh.
    generator = ""

    def __init__(self, host: Host) -> None:
        esps = open_esps(host)
        configs = [f"{folder}/grub/grub.cfg" for folder in esps.folders or [f"{ESP_MOUNTS}/none"]]
        DebianGrub.__init__(self, host, configs[0])
        self._others = [DebianGrub(host, config) for config in configs[1:]]
        self._open(esps, self._others)

    def edits(self, change: LineEdit) -> Edits:
        from .grub_stores import edit_menu_entries

        edits: Edits = {}
        for esp in self._others:
            edits.update(edit_menu_entries(esp, change))
        return {**edits, **super().edits(change)}

    def _one_shot_refusals(self) -> List[str]:
        return ["Under proxmox-boot-tool, each ESP has a GRUB of its own, and none can cancel another's one-shot."]
