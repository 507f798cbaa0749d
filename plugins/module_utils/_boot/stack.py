# SPDX-License-Identifier: GPL-3.0-or-later
"""What every boot stack offers, and the one flow of a trial boot that they share."""

import abc
import contextlib
import re
from typing import List, NamedTuple, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import MitigationError, Refusal, did_you_mean
from .._host import Host
from .._secrets import mask
from . import encryption, leaks, storage, unfinished
from .encryption import PASSPHRASE, SEALED
from .files import Edits, Unfinished, boot_drafts, drafts, read_existing, remove_drafts, written
from .line_edit import LineEdit
from .own_entries import is_own

# x86 takes 2048 bytes. A loader may put the paths of the kernel and initrds in front, each with a name and a device.
_LONGEST_LINE = 2047
_ROOM_BESIDE_A_PATH = 23
# With any loader, Proxmox makes this kernel the default until it has started once.
_PROXMOX_NEXT_BOOT = "/etc/kernel/next-boot-pin"


class Entry(NamedTuple):
    """A Linux entry of the loader's menu. `files` are its kernel and initrds, as the loader names them."""

    id: str
    release: Optional[str]
    line: str
    files: List[str]
    machine_id: str = ""


def release_of(kernel_path: str) -> Optional[str]:
    found = re.search(r"(?:vmlinu[xz]|Image|kernel)-(\d[^/]*?)(?:\.efi\.signed)?$|/(\d[^/]*)/linux$", kernel_path)
    return found.group(1) or found.group(2) if found else None


def running_line(host: Host) -> Optional[str]:
    text = host.read("/proc/cmdline")
    return None if text is None else text.strip()


class BootStack(abc.ABC):
    """A loader together with the way that a distribution keeps its command lines."""

    loader: str
    name: str
    booted_in_lab = False
    is_driven = True  # Whether we can write to the loader at all.
    # What to look for when a change does not read back.
    other_writers = "a hand-written entry"
    config = ""  # The file with the loader's whole menu, if it has one. It may hold password hashes.

    def __init__(self, host: Host) -> None:
        self.host = host

    @abc.abstractmethod
    def entries(self) -> List[Entry]:
        """The permanent Linux entries, in the menu's order."""

    @abc.abstractmethod
    def default_entry(self) -> Entry:
        """What boots when no one-shot is pending. Raises Refusal if that is unknown or not Linux."""

    @abc.abstractmethod
    def next_entry(self) -> Entry:
        """What boots next, with any one-shot."""

    @abc.abstractmethod
    def template_line(self) -> Optional[str]:
        """What future kernels inherit."""

    @abc.abstractmethod
    def edits(self, change: LineEdit) -> Edits:
        """The files that make this change permanent."""

    @abc.abstractmethod
    def folder(self) -> str:
        """Where the loader's files are written."""

    @abc.abstractmethod
    def disarm_command(self) -> List[str]:
        """Cancels a one-shot on a host that has to do so without us."""

    @abc.abstractmethod
    def _one_shot(self) -> str:
        """The pending one-shot's id, ours or not; empty for none."""

    @abc.abstractmethod
    def _is_ours(self, entry_id: str) -> bool: ...

    @abc.abstractmethod
    def _set_one_shot(self, trial: Optional[Edits]) -> None:
        """Arm the trial entry in these files, or cancel for None."""

    @abc.abstractmethod
    def _one_shot_refusals(self) -> List[str]: ...

    @abc.abstractmethod
    def _trial_files(self, model: Entry, line: str) -> Edits:
        """A copy of the model with another line. Raises Refusal if the loader would not boot it exactly once."""

    @abc.abstractmethod
    def _remove_trial(self) -> bool: ...

    @abc.abstractmethod
    def _has_file(self, entry: Entry, path: str) -> bool: ...

    def _line_refusals(self) -> List[str]:
        """Why the loader's line cannot be changed at all, for one boot or for good."""
        return []

    def _store_refusals(self) -> List[str]:
        """Why a change could not be made permanent."""
        return []

    @property
    def regenerates(self) -> bool:
        return False

    def regenerated(self, line: str) -> Edits:
        """What the distribution's generator makes of the templates now, for stacks that depend on one.

        Raises Refusal unless the default would still start the same kernel and initrds, on the root of this line.
        """
        return {}

    def needed(self, edits: Edits) -> Edits:
        """Those of the edits that have to be written."""
        return {path: text for path, text in edits.items() if text != read_existing(self.host, path)}

    def stages(self, edits: Edits, line: str) -> List[Edits]:
        """A way through these edits on which the default entry gets to this line with a single write."""
        return [edits]

    def stored_template_line(self) -> Optional[str]:
        """Without what other people's hooks would add to a future kernel's entry but the default entry lacks."""
        return self.template_line()

    def notes(self) -> List[str]:
        return []

    def default_line(self) -> str:
        return self.default_entry().line

    def known_default_line(self) -> Optional[str]:
        """None for a file tree that has templates but no entries."""
        try:
            return self.default_line()
        except Refusal:
            if self.host.is_live or self.entries():
                raise
            return None

    def holds(self, line: str) -> bool:
        """Whether the default entry and the templates all have this line, whose passwords may be masked."""
        stored = [self.known_default_line(), self.stored_template_line()]
        is_met = all(LineEdit.between("", mask(line)).is_met_by(mask(one)) for one in stored if one is not None)
        return is_met and not self.host.exists(unfinished.NOTE)

    def default_kernel(self) -> Optional[str]:
        return self.default_entry().release

    def kernels(self) -> List[str]:
        return list(dict.fromkeys(entry.release for entry in self._own_entries() if entry.release))

    def path_of(self, entry: Entry, file: str) -> Optional[str]:
        """Where the host has one of an entry's files. A loader's path starts at the top of a partition or volume."""
        path = "/" + re.sub(r"^\(.*?\)", "", file).replace("\\", "/").lstrip("/")
        partition = entry.id.rpartition("/loader/entries/")[0] or "/boot"
        # Last by its name alone: a ZFS dataset, or an ESP that is not mounted, has the same files as /boot.
        places = [partition + path, path, "/boot/" + path.rpartition("/boot/")[2], "/boot/" + path.rpartition("/")[2]]
        return next(filter(self.host.exists, places), None)

    def entry_for_trial(self, line: str, kernel: Optional[str]) -> Entry:
        """The entry whose kernel and initrds a trial of this line starts."""
        model = self.default_entry()
        leaks.refuse_leaked(model.line)
        if kernel and kernel != model.release:
            named = [entry for entry in self._own_entries() if entry.release == kernel]
            if not named:
                kernels = self.kernels()
                raise Refusal(
                    f"No boot entry starts the kernel '{kernel}'.{did_you_mean(kernel, kernels)} "
                    f"Install it, or name one of: {', '.join(kernels)}."
                )
            model = named[0]
        for path in model.files:
            if not self._has_file(model, path):
                raise Refusal(f"The boot entry '{model.id}' needs {path}, which is missing. Reinstall that kernel.")
        if re.search(r"[\0-\x1f]", line):
            raise MitigationError("A kernel command line cannot hold line breaks or other control characters.")
        self.require_fit(line, model)
        return model

    def require_own_line(self) -> None:
        """Raises Refusal unless the default entry's line is the one that its kernel gets."""
        self.default_entry()
        for refusal in self._line_refusals():
            raise Refusal(refusal)

    def kexec_seal_refusals(self, waivers: Sequence[str]) -> List[str]:
        return _unless_waived(SEALED, encryption.obstacles(self.host, by_kexec=True)[SEALED], waivers)

    def one_shot_pending(self) -> bool:
        return self._is_ours(self._one_shot())

    def reboot_refusals(self, waivers: Sequence[str] = ()) -> List[str]:
        """Why an unattended reboot might not end in the default entry."""
        refusals = self._waivable(PASSPHRASE, waivers) + _loader_bypasses(self.host)
        pending = self.host.value(_PROXMOX_NEXT_BOOT) or self._one_shot()
        if pending and not self._is_ours(pending):
            refusals.append(f"Someone else's one-shot boot of '{pending}' is pending. Let it boot, or cancel it.")
        return refusals

    def change_refusals(self, waivers: Sequence[str] = ()) -> List[str]:
        try:
            self.known_default_line()
            return self._common_refusals(waivers) + self._store_refusals()
        except MitigationError as error:
            return [str(error)]

    def trial_refusals(self, waivers: Sequence[str] = ()) -> List[str]:
        refusals: List[str] = []
        try:
            refusals += self._common_refusals(waivers)
            refusals += self.reboot_refusals(waivers)
            refusals += self._one_shot_refusals()
            if not refusals:
                self._prepare_trial(self.default_line(), None)
        except MitigationError as error:
            refusals.append(str(error))
        return refusals

    def arm(self, line: str, kernel: Optional[str] = None, waivers: Sequence[str] = ()) -> None:
        """Make the next boot, and no other, use this line."""
        if not leaks.marker_of(line):
            raise MitigationError(f"A trial needs {cmdline.TRIAL_MARKER}= to tell its parameters from permanent ones.")
        refusals = self.trial_refusals(waivers)
        if refusals:
            raise Refusal(" ".join(refusals))
        self.disarm()
        unfinished.resolve(self.host, self.known_default_line)
        default = self.default_entry()
        trial = self._prepare_trial(line, kernel)
        with written(self.host, {**leaks.guard(self.host, default.line, line), **trial}):
            try:
                self._set_one_shot(trial)
                self._check_armed(line, default)
            except BaseException as failure:
                with contextlib.suppress(MitigationError):
                    self.disarm()
                if self.one_shot_pending():
                    raise Unfinished(
                        f"{failure} The next boot is still a trial. Run mitigation_restore.yml before rebooting."
                    ) from failure
                raise

    def disarm(self) -> bool:
        """The one-shot goes first: one that names a missing entry can start another than the default."""
        pending = self.one_shot_pending()
        if pending:
            self._set_one_shot(None)
            if self.one_shot_pending():
                raise MitigationError("The trial's one-shot boot could not be cancelled. Cancel it before rebooting.")
        return self._remove_trial() or pending

    def clean_up(self) -> List[str]:
        """Remove every trace of trials. The leak guard stays for as long as a trial is the running boot."""
        done = ["Removed the trial entry."] if self.disarm() else []
        remove_drafts(self.host, drafts(self.host))
        self._tidy_up()
        done += unfinished.resolve(self.host, self.known_default_line) + self.remove_leaks()
        leaks.remove_guard(self.host, running_line(self.host) or "")
        return done

    def resolve_interrupted_change(self) -> List[str]:
        remove_drafts(self.host, boot_drafts(self.host))
        return unfinished.resolve(self.host, self.known_default_line)

    def remove_leaks(self) -> List[str]:
        return leaks.remove(self.host, self._files_that_could_leak(), lambda: [one.line for one in self.entries()])

    def require_fit(self, line: str, entry: Optional[Entry] = None) -> None:
        files = [entry.files] if entry else [entry.files for entry in self.entries()]
        prefix = max((sum(len(path) + _ROOM_BESIDE_A_PATH for path in paths) for paths in files), default=0)
        size = len(line.encode("utf-8", "surrogateescape")) + prefix
        if size > _LONGEST_LINE:
            raise Refusal(
                f"The kernel command line would take about {size} bytes and the kernel accepts {_LONGEST_LINE}, "
                "so its end would be dropped. Use fewer parameters."
            )

    def _tidy_up(self) -> None:  # noqa: B027 (most loaders leave nothing)
        """Remove what the loader itself has left of a one-shot."""

    def _files_that_could_leak(self) -> List[leaks.LineFile]:
        return []

    def _own_entries(self) -> List[Entry]:
        """Without other systems' entries, which have another root."""
        default = self.default_line()
        return [one for one in self.entries() if is_own(self.host, one.line, default, one.release, one.machine_id)]

    def _waivable(self, waiver: str, waivers: Sequence[str]) -> List[str]:
        return _unless_waived(waiver, self._obstacles(waiver), waivers)

    def _obstacles(self, waiver: str) -> List[str]:
        return encryption.obstacles(self.host)[waiver]

    def _common_refusals(self, waivers: Sequence[str]) -> List[str]:
        refusals = self._line_refusals() + self._waivable(SEALED, waivers)
        return refusals + storage.write_refusals(self.host, self.folder())

    def _prepare_trial(self, line: str, kernel: Optional[str]) -> Edits:
        return self._trial_files(self.entry_for_trial(line, kernel), line)

    def _check_armed(self, line: str, default: Entry) -> None:
        armed, wanted = cmdline.split(self.next_entry().line), cmdline.split(line)
        if not self.one_shot_pending() or len(armed) != len(wanted) or not all(map(cmdline.same, armed, wanted)):
            raise Refusal("The one-shot boot did not read back as it was written, so it was cancelled.")
        if self.default_entry() != default:
            raise Refusal("The default entry changed while the trial was being set up, so it was cancelled. Try again.")


def _unless_waived(waiver: str, causes: List[str], waivers: Sequence[str]) -> List[str]:
    remedy = f"or waive '{waiver}' if someone can reach the console."
    return [] if waiver in waivers else [f"{cause}, {remedy}" for cause in causes]


def _loader_bypasses(host: Host) -> List[str]:
    """Why a reboot would not go through the boot loader."""
    refusals = []
    if host.value("/sys/kernel/kexec_loaded") == "1" and not leaks.has_loaded_trial(host):
        refusals.append("A kexec image is loaded, so a reboot would skip the boot loader. Run 'kexec -u'.")
    if re.search(r"(?m)^\s*LOAD_KEXEC=[\"']?true", host.read("/etc/default/kexec") or ""):
        refusals.append(
            "kexec-tools loads an image at shutdown, so a reboot would skip the boot loader. "
            "Set LOAD_KEXEC=false in /etc/default/kexec."
        )
    if host.list_dir("/run/nextroot"):
        refusals.append("/run/nextroot is prepared, so a reboot would only restart user space. Remove it.")
    return refusals
