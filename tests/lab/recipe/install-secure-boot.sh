# SPDX-License-Identifier: GPL-3.0-or-later
# Process 1 of a guest that replaces systemd-boot on its own disk with Debian's signed shim and GRUB.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
mount /boot/efi

rm -r /boot/efi/* /boot/grub/i386-pc
grub-install --target=x86_64-efi --locales= --fonts= --themes= --uefi-secure-boot --force-extra-removable --no-nvram
# At the first boot this gives the firmware the entry that an installer would have made.
cp /usr/lib/shim/fbx64.efi.signed /boot/efi/EFI/BOOT/fbx64.efi

# Only the guest with Boot Loader Specification entries has LVM.
for unit in lvm2-monitor.service lvm2-lvmpolld.socket dm-event.socket blk-availability.service; do
    ln -s /dev/null "/etc/systemd/system/$unit"
done

umount /boot/efi
sync
echo u >/proc/sysrq-trigger
echo "lab: loaders installed"
busybox reboot -f
