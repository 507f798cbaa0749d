# SPDX-License-Identifier: GPL-3.0-or-later
"""Reading and editing the places where lines are kept as plain text: entry files and kernel-install's template."""

from typing import Callable, List, Optional

from .. import _cmdline as cmdline
from .._host import Host
from . import bls, leaks
from .change import Change, rewrite
from .files import Edits, read_existing


def kernel_template(host: Host) -> Optional[str]:
    text = _template_text(host)
    return None if text is None else " ".join(cmdline.split(" ".join(filter(_is_content, text.splitlines()))))


def edit_kernel_template(host: Host, change: Change, default_line: str, spell: Callable[[str], str] = str) -> Edits:
    """Without a template a new kernel would inherit the running line, so one is made from the default entry."""
    text = _template_text(host)
    if text is None or not cmdline.split(kernel_template(host) or ""):
        seed = leaks.inheritable(default_line)
        return {leaks.TEMPLATE: (text or "").lstrip() + " ".join(change.apply_to_default(seed, spell=spell)) + "\n"}
    lines = text.splitlines(True)
    parts = list(filter(_is_content, lines))
    edited = iter(rewrite(parts, change.apply_to_default(" ".join(parts), spell=spell)))
    updated = "".join(next(edited) if _is_content(line) else line for line in lines)
    return {leaks.TEMPLATE: updated}


def edit_options(file: bls.EntryFile, tokens: List[str], first_only: bool = False) -> str:
    """systemd-boot joins all `options` lines; GRUB reads the first only."""
    parts = [options for __, options in bls.OPTIONS.findall(file.text)][: 1 if first_only else None]
    if not parts:
        return file.text.rstrip("\n") + f"\noptions {' '.join(tokens)}\n" if tokens else file.text
    if tokens == cmdline.split(" ".join(parts)):
        return file.text
    edited = iter(rewrite(parts, tokens))
    return bls.OPTIONS.sub(lambda found: found.group(1).ljust(len("options ")) + next(edited), file.text, len(parts))


def _template_text(host: Host) -> Optional[str]:
    return next((read_existing(host, path) for path in leaks.TEMPLATES if host.exists(path)), None)


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")
