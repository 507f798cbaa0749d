# SPDX-License-Identifier: GPL-3.0-or-later
"""A host's boot stack as plain data."""

import os
import re
from typing import TYPE_CHECKING, Callable, List, Optional, Sequence, TypeVar

from .._errors import MitigationError
from .._host import Host
from .detect import Unsupported, detect
from .distribution import distributions
from .line_edit import differing_tokens
from .stack import BootStack, running_line

if TYPE_CHECKING:
    from ...plugin_utils._model.facts import BootFacts

_T = TypeVar("_T")


def describe_boot(host: Host, bootloader: str = "auto", waivers: Sequence[str] = ()) -> "BootFacts":
    """Never raises: what cannot be read is None, and the refusals say why."""
    facts: BootFacts = {
        "loader": None,
        "stack": None,
        "booted_in_lab": False,
        "lines": {"running": running_line(host), "next_boot": None, "default": None, "template": None},
        "default_kernel": None,
        "has_new_files": None,
        "kernels": [],
        "notes": [],
        "trial_refusals": [],
        "change_refusals": [],
        "reboot_refusals": [],
    }
    try:
        stack = detect(host, bootloader)
        # Other distributions build the same stacks from other versions, with patches of their own.
        booted = stack.booted_in_lab and distributions(host)[:1] == ["debian"]
        facts["loader"], facts["stack"], facts["booted_in_lab"] = stack.loader, stack.name, booted
        facts["lines"]["next_boot"] = _if_known(lambda: stack.next_entry().line)
        facts["lines"]["default"] = _if_known(stack.default_line)
        facts["lines"]["template"] = _if_known(stack.template_line)
        facts["default_kernel"] = _if_known(stack.default_kernel)
        facts["has_new_files"] = _if_known(lambda: _has_new_files(stack))
        facts["kernels"] = _if_known(stack.kernels) or []
        facts["notes"] = _notes(stack, facts)
        facts["trial_refusals"] = stack.trial_refusals(waivers)
        facts["change_refusals"] = stack.change_refusals(waivers)
        facts["reboot_refusals"] = stack.reboot_refusals(waivers)
    except (MitigationError, OSError, RecursionError) as error:
        if isinstance(error, Unsupported):
            facts["stack"] = error.stack
        for key in ("trial_refusals", "change_refusals", "reboot_refusals"):
            facts[key] = [str(error)]
    return facts


def _if_known(read: Callable[[], _T]) -> Optional[_T]:
    try:
        return read()
    except MitigationError:
        return None


def _has_new_files(stack: BootStack) -> Optional[bool]:
    """False if the default entry's kernel and initramfs are the very ones that were booted."""
    started, entry = re.search(r"(?m)^btime (\d+)", stack.host.read("/proc/stat") or ""), stack.default_entry()
    # A name with a variable in it, such as $tuned_initrd, mostly stands for nothing.
    paths = [stack.path_of(entry, file) for file in entry.files if "$" not in file]
    try:
        return not (started and paths) or any(
            path is None or os.stat(stack.host.path(path)).st_ctime >= int(started.group(1)) for path in paths
        )
    except OSError:
        return None


def _notes(stack: BootStack, facts: "BootFacts") -> List[str]:
    notes = _if_known(stack.notes) or []
    if not facts["booted_in_lab"]:
        notes.append(
            f"This distribution's {stack.name} boot stack has been tested on file trees only, never booted. "
            "Try mitigation_self_test=true on a spare host first."
        )
    default, template = facts["lines"]["default"], facts["lines"]["template"]
    differing = [] if default is None or template is None else differing_tokens(default, template)
    if differing:
        notes.append(
            f"The default entry and the template for new kernels differ in {' '.join(differing)}, so its parameters "
            "are not durable: a kernel update or a regeneration would change them."
        )
    running = stack.host.value("/proc/sys/kernel/osrelease")
    if running and facts["default_kernel"] not in (None, running):
        notes.append(f"The next reboot changes the kernel from {running} to {facts['default_kernel']}.")
    return notes
