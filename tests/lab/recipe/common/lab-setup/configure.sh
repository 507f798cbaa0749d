# SPDX-License-Identifier: GPL-3.0-or-later
# Runs in the image's chroot: everything that needs no disk, since native speed beats emulation.
set -eu
flavour=$1

useradd --create-home --shell /bin/sh --password '*' lab
chmod 440 /etc/sudoers.d/*
mkdir -p /boot/efi /boot/grub
rm -f /etc/resolv.conf /etc/machine-id
{ od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; echo; } >/etc/machine-id
echo lab >/etc/hostname

# The grub-pc package would write this file, but its scripts go looking for disks.
# With norandmaps QEMU reuses translated code from one process to the next, which halves start-up times.
sed -e 's/^GRUB_TIMEOUT=.*/GRUB_TIMEOUT=0/' \
    -e 's/^GRUB_CMDLINE_LINUX_DEFAULT=.*/GRUB_CMDLINE_LINUX_DEFAULT="quiet"/' \
    -e 's/^GRUB_CMDLINE_LINUX=.*/GRUB_CMDLINE_LINUX="console=ttyS0 no_timer_check cryptomgr.notests norandmaps"/' \
    -e 's/^#GRUB_TERMINAL=.*/GRUB_TERMINAL=console/' \
    /usr/share/grub/default/grub >/etc/default/grub

. "/lab-setup/$flavour.sh"
