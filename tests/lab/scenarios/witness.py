# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest that notes what started each of its kernels, and each clean shutdown."""

from tests.lab.scenarios.common import left_behind
from tests.support import playbooks

# The byte is the boot protocol's type_of_loader.
_INSTALL = r"""
set -e
cat >/etc/systemd/system/witness.service <<'END'
[Unit]
Before=ssh.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=sh -c 'od -An -tx1 -j528 -N1 /sys/kernel/boot_params/data >>/root/witness; sync'
ExecStop=sh -c 'echo stopped >>/root/witness'
[Install]
WantedBy=multi-user.target
END
systemctl enable --now witness.service
: >/root/witness
sync
! command -v kexec
"""
_WORDS = {"d0": "kexec", "stopped": "stopped"}


class Witness:
    def __init__(self, guests, name):
        self.guest, self.inventory = guests[name], guests.inventory
        self.guest.run(_INSTALL)
        self.before = self.guest.cmdline(), self.guest.boot_files()

    def run(self, verb, folder, **variables):
        return playbooks.run(verb, self.inventory, folder, "--limit", self.guest.name, **variables)

    def assert_started_cleanly_by(self, *starters):
        """Of the kernels since the last call."""
        words = self.guest.run("cat /root/witness; : >/root/witness; sync").split()
        assert [_WORDS.get(word, "loader") for word in words] == [word for one in starters for word in ("stopped", one)]

    def assert_as_it_began(self):
        assert (self.guest.cmdline(), self.guest.boot_files()) == self.before
        assert left_behind(self.guest) == []
        assert self.guest.run("cat /sys/kernel/kexec_loaded") == "0\n"
