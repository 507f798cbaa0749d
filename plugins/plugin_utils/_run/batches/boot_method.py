# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a host's trials go through its loader or by kexec. kexec upsets some hardware, so it is only ever offered."""

from ....module_utils._trial.kexec_limits import line_refusals
from ..._model.facts import BootFacts
from ..._model.policy import WantedChange
from ..._model.settings import BootMethod
from ..context import HostContext


def trial_refusal(host: HostContext) -> str | None:
    """Why the method that was asked for cannot work here, and the other one if that can."""
    runs = host.survey["runs"]
    by_loader, by_kexec = runs["trial_refusals"], runs["kexec"]["refusals"]
    if host.settings["boot_method"] == "loader":
        return " ".join([*by_loader, *_offer(by_kexec, by_loader)]) if by_loader else None
    way_out = [] if by_loader else ["Its loader can start trials: set mitigation_boot_method=loader for this host."]
    return " ".join([*by_kexec, *way_out]) if by_kexec else None


def for_change(host: HostContext, change: WantedChange) -> tuple[BootMethod | None, str]:
    """How to try a line that is to become permanent, or why there is no way. The loader's trial proves more."""
    runs = host.survey["runs"]
    by_loader = runs["trial_refusals"]
    by_kexec = runs["kexec"]["refusals"] + line_refusals(change["before"], change["after"])
    if not by_loader:
        return "loader", ""
    if host.settings["boot_method"] == "kexec" and not by_kexec:
        return "kexec", ""
    return None, " ".join([*by_loader, *_offer(by_kexec, by_loader)])


def _offer(by_kexec: list[str], by_loader: list[str]) -> list[str]:
    if not by_kexec:
        return ["Trials by kexec need nothing of the loader, and can run here: set mitigation_boot_method=kexec."]
    own = [refusal for refusal in by_kexec if refusal not in by_loader]
    return ["Nor can trials be started by kexec.", *own] if own else []


def starting_point(host: HostContext) -> BootFacts:
    """The host's boot facts, with the default entry that an experiment's profiles are laid over."""
    boot, way = host.survey["boot"], host.survey["runs"]["kexec"]
    if host.settings["boot_method"] != "kexec":
        return boot
    return boot | {
        "lines": boot["lines"] | {"default": way["line"]},
        "default_kernel": way["kernel"],
        "kernels": boot["kernels"] or list(filter(None, [way["kernel"]])),
    }


def profile_refusals(host: HostContext, default_line: str, line: str) -> list[str]:
    return line_refusals(default_line, line) if host.settings["boot_method"] == "kexec" else []


def experiment_notes(host: HostContext) -> list[str]:
    if host.settings["boot_method"] == "kexec" and host.survey["boot"]["lines"]["default"] is None:
        return ["The loader's default entry is not ours to read, so the running kernel and its line stand for it."]
    return []


def change_notes(method: BootMethod) -> list[str]:
    note = (
        "The trial is started by kexec and does not pass through the boot loader. The loader's files are read back, "
        "but its first boot of the new line is the permanent one."
    )
    return [note] if method == "kexec" else []
