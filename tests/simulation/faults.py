# SPDX-License-Identifier: GPL-3.0-or-later
"""A fleet in which one fault strikes, at a chosen module call, file write, record, reboot or hook."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from ansible_collections.specfleet.mitigations.plugins.module_utils._errors import MitigationError
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._model.store import records_file
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run import history, reserve
from ansible_collections.specfleet.mitigations.plugins.plugin_utils._run.context import Unreachable

from tests.simulation.in_process import Killed, QuickFleet
from tests.simulation.kernel import Kernel
from tests.support import boot_trees

ADMINS_TOKEN = "audit=1"
NEW_KERNEL = "6.13.1-amd64"
_BETWEEN_CALLS = ("call", "answer", "hook", "reboot")
# Each fault, with the moments at which it can strike.
MOMENTS = {
    "lost_connection": ("call", "answer", "reboot"),
    "reset": _BETWEEN_CALLS,
    "power_cut": ("write", "remove", "switch"),
    "killed_controller": (*_BETWEEN_CALLS, "record"),
    "full_host_disk": ("write",),
    "full_controller_disk": ("record",),
    "io_error": ("write", "remove"),
    "failing_hook": ("hook",),
    "kernel_update": _BETWEEN_CALLS,
    "admin_edit": _BETWEEN_CALLS,
    # Only where switches are thrown at run time.
    "stuck_switch": ("switch",),
}


@dataclass(frozen=True)
class Fault:
    kind: str
    # The number of the moment, among those at which it can strike.
    at: int
    # Whether it holds until the run has ended, where it can.
    lasting: bool


class _PowerCut(BaseException):
    pass


class FaultyFleet(QuickFleet):
    may_serve_in_trials = False

    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.moments = []
        self.out_of_service = set()
        # Hosts of which only one may be out of service.
        self.rack = set()
        self.reset_while_kept = set()
        # What the run did that it never may.
        self.offences = []
        self.fault, self.victim, self._drains = None, None, False

    def run_with(self, fault, verb, **variables):
        self.fault, self.moments, self._drains = fault, [], "drain_tasks" in variables
        with mock.patch.object(history, "save_record", self._recorder(history.save_record)):
            done = self.run(verb, **variables)
        self.fault = None
        return done

    def _reach(self, moment, name):
        """The kind of the fault that strikes now, if one does."""
        if self.fault and moment not in MOMENTS[self.fault.kind]:
            return None
        self.moments.append(moment)
        if not self.fault or len(self.moments) - 1 != self.fault.at:
            return None
        self.victim, kind, host = name, self.fault.kind, self[name]
        if kind == "killed_controller" and moment != "record":
            raise Killed
        if kind == "lost_connection" and self.fault.lasting:
            host.inject(down=True)
        elif kind == "reset":
            self.reset_while_kept |= {name} if host.is_kept else set()
            host.reboot()
        elif kind == "kernel_update":
            boot_trees.install_kernel(host.root, NEW_KERNEL)
        elif kind == "admin_edit":
            _edit_by_hand(host.root)
        return kind

    def _holds(self, kind):
        return bool(self.fault and self.victim and self.fault.kind == kind and self.fault.lasting)

    def execute(self, name, module, arguments):
        if self._reach("call", name) in ("lost_connection", "reset"):
            raise Unreachable("ssh: Connection refused")
        try:
            answer = super().execute(name, module, arguments)
        except _PowerCut:
            self[name].reboot()
            self[name].inject(down=self.fault.lasting)
            raise Unreachable("ssh: Connection reset by peer") from None
        if self._reach("answer", name) in ("lost_connection", "reset"):
            raise Unreachable("ssh: Connection reset by peer")
        return answer

    def reboot(self, name, by_kexec=False):
        if self._drains and name not in self.out_of_service:
            self.offences.append(f"{name} was rebooted while in service")
        if self._reach("reboot", name) != "lost_connection":
            super().reboot(name, by_kexec)

    def hook(self, name, hook, boot):
        passed = self._reach("hook", name) != "failing_hook"
        if hook == "drain":
            self.out_of_service.add(name)
            if len(self.rack & self.out_of_service) > 1:
                self.offences.append(f"{name} was drained while its rack had a host out")
        elif hook == "undrain" and passed:
            self.out_of_service.discard(name)
            if self[name].in_trial and not self.may_serve_in_trials:
                self.offences.append(f"{name} was returned to service in a trial")
        return super().hook(name, hook, boot) and passed

    def tree(self, name):
        fleet = self

        class Disk(Kernel):
            def path(self, path):
                # These trees have no links, and following them takes a fifth of the time.
                return self.root + path

            def write(self, path, text, mode=0o644):
                if "kexec" in path:
                    # It stands for the kernel's memory.
                    return super().write(path, text, mode)
                kind = fleet._reach("write", name)
                if kind == "power_cut":
                    folder, file = os.path.split(self.path(path))
                    boot_trees.write(folder, f".{file}.specfleet~", text[: len(text) // 2])
                    raise _PowerCut
                if kind or (fleet._holds("full_host_disk") and fleet.victim == name):
                    raise MitigationError(f"Cannot write {path}.") from _cause(kind)
                return super().write(path, text, mode)

            def set_value(self, path, word):
                kind = fleet._reach("switch", name)
                if kind == "power_cut":
                    raise _PowerCut
                if kind or (fleet._holds("stuck_switch") and fleet.victim == name):
                    raise MitigationError(f"The kernel did not take '{word}' for {path}.")
                super().set_value(path, word)

            def remove(self, path):
                kind = fleet._reach("remove", name) if self.exists(path) and "kexec" not in path else None
                if kind == "power_cut":
                    raise _PowerCut
                if kind:
                    raise MitigationError(f"Cannot remove {path}.") from _cause(kind)
                return super().remove(path)

        return Disk(str(self[name].root))

    def _recorder(self, save):
        def save_record(folder, record):
            kind = self._reach("record", record["host"])
            if kind:
                with records_file(folder, record["host"]).open("a") as file:
                    file.write('{"format":1,"kind":"to')
            if kind == "killed_controller":
                raise Killed
            is_full = self.fault and self.victim and self.fault.kind == "full_controller_disk"
            # A lasting fault is something else that fills the disk as fast as room is made.
            if is_full and (self.fault.lasting or reserve.is_kept(folder)):
                raise MitigationError(f"Cannot save a record in {folder}.") from _cause(kind)
            save(folder, record)

        return save_record


def _cause(kind):
    number = errno.EIO if kind == "io_error" else errno.ENOSPC
    return OSError(number, os.strerror(number))


def _edit_by_hand(root):
    """In the template and the entries, as someone who knows nothing of the run would."""
    patterns = ("etc/default/grub", "etc/kernel/cmdline", "boot/grub*/grub.cfg", "boot/**/loader/entries/*.conf")
    for file in (file for pattern in patterns for file in Path(root).glob(pattern) if "specfleet" not in file.name):
        file.write_text(file.read_text().replace(" quiet", f" quiet {ADMINS_TOKEN}"))
