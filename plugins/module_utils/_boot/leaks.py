# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeping a trial's line out of permanent entries.

Without a template, kernel-install copies the running line into the entries that it writes. So a trial first
creates one from the approved line, the leak guard, and the clean-up still searches for the marker afterwards.
"""

import os
import re
from typing import Callable, List, NamedTuple, Optional, Sequence

from .. import _cmdline as cmdline
from .._errors import MitigationError, Refusal
from .._host import Host
from .._secrets import mask
from . import bls
from .files import PARTITIONS, STATE_FOLDER, Edits, load_state, put, remove_if_empty, state_text
from .line_edit import LineEdit, rewrite

TEMPLATE = "/etc/kernel/cmdline"
TEMPLATES = (TEMPLATE, "/usr/lib/kernel/cmdline")
STATE = f"{STATE_FOLDER}/trial.json"

_MARKER = re.compile(rf"(?<![\w.]){re.escape(cmdline.TRIAL_MARKER)}=[^\s\"']*")


class LineFile(NamedTuple):
    """A file that stores kernel command lines."""

    path: str
    # Splits one of its lines into the command line and what stands around that.
    pattern: str = r"(?P<start>\s*options\s+|)(?P<line>.*?)(?P<end>\s*)"
    # What fills a file that must keep its size.
    padding: str = ""


def marker_of(line: str) -> Optional[str]:
    found = _MARKER.search(line)
    return found.group() if found else None


def refuse_leaked(default_line: str) -> None:
    if marker_of(default_line):
        raise Refusal("An earlier trial's parameters have leaked into the default entry. Run mitigation_restore.yml.")


def inheritable(line: str) -> str:
    """Without what belongs to one kernel's entry."""
    return " ".join(token for token in cmdline.split(line) if cmdline.name_of(token) not in ("BOOT_IMAGE", "initrd"))


def is_guarded(host: Host) -> bool:
    """Whether the template is our temporary one. If someone has changed it since, it is theirs."""
    template, guarding = host.read(TEMPLATE), load_state(host, STATE).get("guard")
    return template is not None and guarding is not None and mask(template) == mask(guarding)


def guard(host: Host, approved: str, trial: str) -> Edits:
    """The state comes first, so that a power cut cannot leave a template that nobody knows to be temporary."""
    state = load_state(host, STATE)
    state.setdefault("trials", {})[marker_of(trial)] = {"line": mask(trial), "approved": mask(approved)}
    edits: Edits = {STATE: None}
    if is_guarded(host) or not any(map(host.exists, TEMPLATES)):
        state.setdefault("made_folder", not host.exists(os.path.dirname(TEMPLATE)))
        edits[TEMPLATE] = template = inheritable(approved) + "\n"
        state["guard"] = mask(template)
    edits[STATE] = state_text(state)
    return edits


def has_loaded_trial(host: Host) -> bool:
    """Whether a kexec image is loaded, in the boot in which we noted that we would load one."""
    noted = load_state(host, STATE).get("kexec", {}).get("boot_id")
    return host.value("/sys/kernel/kexec_loaded") == "1" and noted == host.value("/proc/sys/kernel/random/boot_id")


def remove_guard(host: Host, running: str) -> None:
    if marker_of(running):
        return
    if is_guarded(host):
        host.remove(TEMPLATE)
    if load_state(host, STATE).get("made_folder"):
        remove_if_empty(host, os.path.dirname(TEMPLATE))
    put(host, STATE, None)


def remove(host: Host, more_files: Sequence[LineFile], entry_lines: Callable[[], List[str]]) -> List[str]:
    """Take trials' parameters out of every permanent file. `entry_lines` stand in if our state is lost."""
    entries = [entry for partition in PARTITIONS for entry in bls.entry_files(host, partition)]
    files = [LineFile(entry.path) for entry in entries if not entry.is_trial]
    done = []
    for file in [*files, *more_files, LineFile(TEMPLATE)]:
        text = host.read(file.path) or ""
        if marker_of(text):
            new = "".join(_without_leak(host, file, line, entry_lines) for line in text.splitlines(True))
            try:
                put(host, file.path, new.rstrip(file.padding).ljust(len(text), file.padding) if file.padding else new)
            except MitigationError as error:
                raise MitigationError(
                    f"{error} A trial's parameters are still in the boot files: do not reboot before "
                    "mitigation_restore.yml has succeeded."
                ) from error
            done.append(f"Removed a trial's parameters from {file.path}.")
    return done


def _without_leak(host: Host, file: LineFile, text: str, entry_lines: Callable[[], List[str]]) -> str:
    marker = marker_of(text)
    found = re.fullmatch(file.pattern, text, re.DOTALL)
    if not marker or not found or text.lstrip().startswith("#"):
        return text
    start, leaked, end = found.group("start", "line", "end")
    trial = load_state(host, STATE).get("trials", {}).get(marker)
    if trial is None:
        clean = [line for line in entry_lines() if not marker_of(line)]
        approved = next((line for line in clean if bls.root_of(leaked) in (None, bls.root_of(line))), None)
        if approved is None:
            raise MitigationError(
                f"{file.path} holds the parameters of the trial {marker}, and the approved ones are no longer known. "
                "Correct that file by hand before rebooting."
            )
        trial = {"line": leaked, "approved": approved}
    return start + rewrite([leaked], LineEdit.between(trial["line"], trial["approved"]).apply(leaked))[0] + end
