# SPDX-License-Identifier: GPL-3.0-or-later
"""Trials by kexec. The loader is told nothing, so any reset leads to the default entry."""

from typing import List, Optional

from .. import _cmdline as cmdline
from .._boot import leaks
from .._boot.files import load_state, put, state_text, written
from .._boot.stack import Entry, running_line
from .._errors import MitigationError, Refusal
from . import kexec_image, kexec_limits
from .kexec_limits import DRACUT_SHUTDOWN
from .running import boot_id
from .switch import KEXEC, Switch

_SET_ASIDE = f"{DRACUT_SHUTDOWN}.specfleet"


class Kexec(Switch):
    # Services are stopped and file systems unmounted, as for any reboot.
    reboot_command = "/usr/bin/env systemctl kexec"

    def refusals(self) -> List[str]:
        return self._refusals(None, None)

    def arm(self, line: str, kernel: Optional[str]) -> None:
        host, stack = self.stack.host, self.stack
        self.disarm()
        refusals = self._refusals(line, kernel)
        if refusals:
            raise Refusal(" ".join(refusals))
        entry = stack.entry_for_trial(line, kernel)
        # A kernel update copies the running line, however the trial was started.
        with written(host, leaks.guard(host, stack.default_line(), line)):
            # Noted first, so that whatever is cut short, the image is known to be ours.
            note = {"boot_id": boot_id(host), "loader": stack.loader}
            put(host, leaks.STATE, state_text({**load_state(host, leaks.STATE), KEXEC: note}))
        if not host.which("kexec"):
            self._move(DRACUT_SHUTDOWN, _SET_ASIDE)
        kexec_image.load(host, kexec_image.image_of(stack, entry), self._as_the_loader_gives_it(entry, line))
        if not kexec_image.is_loaded(host):
            raise Refusal("The kernel took the trial's kexec image, and then showed none as loaded.")

    def is_armed(self) -> bool:
        return leaks.has_loaded_trial(self.stack.host) or self.stack.one_shot_pending()

    def disarm(self) -> None:
        host = self.stack.host
        if leaks.has_loaded_trial(host):
            kexec_image.unload(host)
            if leaks.has_loaded_trial(host):
                raise MitigationError("The trial's kexec image is still loaded. Run 'kexec -s -u' before rebooting.")
        self._move(_SET_ASIDE, DRACUT_SHUTDOWN)
        self.stack.disarm()

    def disarm_command(self) -> List[str]:
        """The timer's reboot ignores a loaded image."""
        return ["true"]

    def clean_up(self) -> List[str]:
        self.disarm()
        return super().clean_up()

    def _refusals(self, line: Optional[str], kernel: Optional[str]) -> List[str]:
        host, stack, refusals = self.stack.host, self.stack, []
        try:
            refusals += kexec_limits.host_refusals(host) + stack.kexec_seal_refusals(self.waivers)
            # The way home is a real reboot.
            refusals += stack.reboot_refusals(self.waivers)
            default_line = stack.default_line()
            image = kexec_image.image_of(stack, stack.entry_for_trial(line or default_line, kernel))
            refusals += kexec_limits.signature_refusals(host, image.kernel)
            refusals += kexec_limits.line_refusals(default_line, line or default_line)
        except MitigationError as error:
            refusals.append(str(error))
        return refusals

    def _as_the_loader_gives_it(self, entry: Entry, line: str) -> str:
        """GRUB names the kernel on the line. dracut's FIPS check and kdump depend on that, and so does detect()."""
        running = cmdline.kernel_tokens(running_line(self.stack.host) or "")
        named = [token for token in running if token.startswith("BOOT_IMAGE=")][:1]
        if named and entry.release != self.stack.host.value("/proc/sys/kernel/osrelease"):
            named = ["BOOT_IMAGE=" + entry.files[0].rpartition(")")[2]]
        return " ".join([*named, line])

    def _move(self, mark: str, other: str) -> None:
        if self.stack.host.exists(mark):
            self.stack.host.write(other, "")
            self.stack.host.remove(mark)
