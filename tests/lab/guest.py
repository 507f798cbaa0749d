# SPDX-License-Identifier: GPL-3.0-or-later
"""One running guest."""

import shlex
import time
import uuid
from pathlib import Path

from . import boot_files, qemu, ssh
from .image import Image
from .machine import Machine
from .spec import Spec
from .support import LabError, last_lines

BOOT_SECONDS = 400
COMMAND_SECONDS = 300
_BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


class Guest:
    def __init__(self, spec: Spec, image: Image, folder: Path, port: int, address: str | None, link: list[str]) -> None:
        self.spec = spec
        self.name = spec.name
        self.image = image
        self.port = port
        self.address = address
        self.monitor = folder / "monitor"
        self._console = folder / "console.log"
        self._log = folder / "qemu.log"

        folder.mkdir()
        self._console.touch()
        self._disks = [qemu.overlay(disk, folder / f"{disk.stem}.qcow2") for disk in image.disks]
        self._options = [
            *(qemu.METAL if spec.metal else []),
            *("-smp", f"{spec.threads},threads={spec.threads}"),
            *(qemu.WATCHDOG if spec.watchdog else []),
            *qemu.monitor(self.monitor),
            *(qemu.uefi(folder / "efi-variables", spec.secure_boot) if spec.loader != "grub" else []),
            *qemu.ssh_network(port),
            *link,
            *("-uuid", str(uuid.uuid4()), "-smbios", f"type=1,serial={spec.name},sku={address or 'none'}"),
        ]
        self._machine = Machine(self._command(self._disks), self._log)

    def run(self, command: str, check: bool = True, timeout: float = COMMAND_SECONDS) -> str:
        """The standard output of a shell command run as root. Not reaching the guest is an error even unchecked."""
        return self._execute(f"sudo -n sh -c {shlex.quote(command)}", check, timeout)

    def boot_id(self) -> str:
        return self._execute(_BOOT_ID).strip()

    def cmdline(self) -> str:
        return self._execute("cat /proc/cmdline").strip()

    def boot_files(self) -> dict[str, str]:
        """SHA-256 by path, of what only an administrator should change."""
        return boot_files.parse(self.run(boot_files.COMMAND))

    def console(self) -> str:
        """The serial console's output, of all boots so far."""
        return self._console.read_text(errors="replace")

    def wait_for_ssh(self, timeout: float = BOOT_SECONDS, *, after_boot: str | None = None) -> None:
        """Wait until a login works, in another boot than the one whose id is `after_boot`."""
        deadline = time.monotonic() + timeout
        reason = "sshd does not answer"
        while time.monotonic() < deadline:
            if not self._machine.is_on:
                raise LabError(f"{self.name}: the guest is off. QEMU said:\n{last_lines(self._log.read_text())}")
            if ssh.is_listening(self.port):
                try:
                    if self._execute(_BOOT_ID, timeout=30).strip() != after_boot:
                        return
                    reason = "it has not rebooted"
                except LabError as error:
                    reason = str(error)
            time.sleep(0.5)
        raise LabError(
            f"{self.name} is not up after {timeout:.0f} s: {reason}. Its console ends:\n{last_lines(self.console())}"
        )

    def reboot(self, timeout: float = BOOT_SECONDS) -> None:
        """Reboot cleanly and wait for SSH."""
        before = self.boot_id()
        self.run("/sbin/shutdown -r now", check=False)
        self.wait_for_ssh(timeout, after_boot=before)

    def reset(self) -> None:
        """Press the reset button. Does not wait, since the next boot may be meant to fail."""
        self._machine.reset()

    def power_cycle(self) -> None:
        """Cut the power and switch on again, without waiting. What the guest had not flushed is lost."""
        self._machine.power_off()
        self._machine.power_on()

    def power_cycle_with(self, *disks: int) -> None:
        """As power_cycle(), and from now on only these of the guest's disks are plugged in. The first is 0."""
        self._machine.power_off()
        self._machine = Machine(self._command([self._disks[number] for number in disks]), self._log)

    def stop(self) -> None:
        self._machine.power_off()

    def _command(self, disks: list[Path]) -> list[str]:
        cpu = f"{self.spec.cpu},-hypervisor" if self.spec.metal else self.spec.cpu
        others = [word for place, disk in enumerate(disks[1:], 2) for word in qemu.nvme_disk(disk, place)]
        return [*qemu.machine(disks[0], self._console, cpu), *others, *self._options]

    def _execute(self, command: str, check: bool = True, timeout: float = COMMAND_SECONDS) -> str:
        try:
            status, output, errors = ssh.execute(self.image, self.port, command, timeout)
        except ssh.CONNECTION_ERRORS as error:
            raise LabError(f"{self.name}: cannot run {command}: {error!r}") from error
        if check and status:
            raise LabError(f"{self.name}: {command} ended with status {status}:\n{last_lines(output + errors)}")
        return output
