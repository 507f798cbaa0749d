# SPDX-License-Identifier: GPL-3.0-or-later
"""A guest whose ESP is laid out as proxmox-boot-tool does it, and is not mounted."""

from tests.lab.guests import Spec, lab
from tests.lab.scenarios.common import left_behind
from tests.support import playbooks

POLICY = {"rules": [{"name": "everywhere", "forbid": ["mitigations=off"]}]}
AS_PROXMOX = r"""
release=$(uname -r) esp=/boot/efi
sed 's/initrd=[^ ]* //; s/$/ mitigations=off/' /proc/cmdline >/etc/kernel/cmdline
rm -r $esp/loader/entries/* $esp/*/$release
mkdir -p $esp/EFI/proxmox/$release
cp /boot/vmlinuz-$release /boot/initrd.img-$release $esp/EFI/proxmox/$release
echo 'default proxmox-*' >$esp/loader/loader.conf
cat >$esp/loader/entries/proxmox-$release.conf <<END
title    Proxmox VE
version  $release
options  $(cat /etc/kernel/cmdline)
linux    /EFI/proxmox/$release/vmlinuz-$release
initrd   /EFI/proxmox/$release/initrd.img-$release
END
blkid -s UUID -o value $(findmnt -n -t vfat -o SOURCE $esp) >/etc/kernel/proxmox-boot-uuids
sed -i '\|/boot/efi|d' /etc/fstab
umount $esp
"""


def esp_files(guest):
    mount = "mount /dev/disk/by-uuid/$(cat /etc/kernel/proxmox-boot-uuids) /mnt"
    return guest.run(f"unshare --mount sh -ec '{mount}; grep -r . /mnt/loader/entries'")


def test_a_line_is_tried_enforced_and_rolled_back_and_the_esp_stays_unmounted(tmp_path):
    with lab(Spec("pve", "systemd-boot", flavour="stock")) as guests:
        guest = guests["pve"]
        guest.run(f"set -e{AS_PROXMOX}")
        guest.reboot()
        before = guest.boot_files(), esp_files(guest)

        playbooks.run("enforce", guests.inventory, tmp_path / "enforce", policy=POLICY, reboot_ok=True).succeeded()
        assert guest.cmdline().startswith("initrd=\\EFI\\proxmox\\")
        assert "mitigations=off" not in guest.run("cat /proc/cmdline /etc/kernel/cmdline")
        assert "vfat" not in guest.run("cat /proc/mounts")

        playbooks.run("rollback", guests.inventory, tmp_path / "rollback", reboot_ok=True).succeeded()
        assert "mitigations=off" in guest.cmdline()
        assert (guest.boot_files(), esp_files(guest)) == before
        assert all(path.startswith("/var/lib/specfleet") for path in left_behind(guest))
