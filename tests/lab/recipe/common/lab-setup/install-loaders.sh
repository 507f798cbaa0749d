#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# Process 1 of the image's first boot: installs both loaders on the guest's own disk.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin
root=/dev/nvme0n1p3
mount -t devtmpfs devtmpfs /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
mount /boot/efi
release=$(uname -r)

if [ -e "/boot/initrd.img-$release" ]; then
    # update-grub names the root by UUID only if it finds udev's link.
    uuid=$(blkid -o value -s UUID $root)
    mkdir -p /dev/disk/by-uuid
    ln -s $root "/dev/disk/by-uuid/$uuid"
    root=UUID=$uuid
    set -- "/boot/initrd.img-$release"
fi

grub-install --target=i386-pc --locales= --fonts= --themes= /dev/nvme0n1
update-grub

. /etc/default/grub
echo "root=$root ro $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" >/etc/kernel/cmdline
bootctl install --no-variables
kernel-install add "$release" "/boot/vmlinuz-$release" "$@"
# Stock Debian has no such file: kernel-install then copies the running line.
[ $# = 0 ] || rm /etc/kernel/cmdline

rm -r /lab-setup
umount /boot/efi
sync
echo u >/proc/sysrq-trigger
echo "lab: loaders installed"
busybox reboot -f
