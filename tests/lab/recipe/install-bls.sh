# SPDX-License-Identifier: GPL-3.0-or-later
# Process 1 of a guest that copies its system to an empty disk, laid out as Red Hat's installer would.
# vdb is a tar file with the folder bls/ and the packages from Debian's testing suite. vdc is the empty disk.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin DM_DISABLE_UDEV=1
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/2 /dev/stderr
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
modprobe -a dm_mod xfs
release=$(uname -r)
tar -xf /dev/vdb -C /run --no-same-owner

rm -r /etc/grub.d
dpkg --force-unsafe-io --install /run/tuned_*.deb
# GRUB's programs from there would need a newer C library, so only the loader itself is taken.
for package in /run/grub-*.deb; do dpkg --extract "$package" /run/grub; done
rm -rf /boot/grub /boot/initrd.img-* /etc/default/grub.d /etc/kernel/* /etc/os-release /root/kernel.deb \
    /usr/lib/grub /var/cache/apt /var/lib/apt/lists
cp -R /run/bls/. /
chmod +x /usr/sbin/grub2-editenv
echo lab >/etc/tuned/active_profile
echo manual >/etc/tuned/profile_mode
for unit in lvm2-monitor.service lvm2-lvmpolld.socket dm-event.socket blk-availability.service; do
    ln -s /dev/null "/etc/systemd/system/$unit"
done
# This GRUB, unlike Red Hat's, would take an entry's id that starts with a digit for a position in the menu.
sed -i 's/^./a/' /etc/machine-id
read -r machine </etc/machine-id

sfdisk --quiet /dev/vdc <<TABLE
label: gpt
size=128MiB, type=uefi
size=512MiB, type=linux
type=lvm
TABLE
vgcreate lab /dev/vdc3
lvcreate --yes --name root --extents 100%FREE lab
mkfs.vfat -F 32 /dev/vdc1
mkfs.xfs -q /dev/vdc2
mkfs.xfs -q /dev/mapper/lab-root
boot=$(blkid -p -o value -s UUID /dev/vdc2)
cat >/etc/fstab <<TABLE
/dev/mapper/lab-root / xfs defaults 0 0
UUID=$boot /boot xfs defaults 0 0
UUID=$(blkid -p -o value -s UUID /dev/vdc1) /boot/efi vfat umask=0077,shortname=winnt 0 0
TABLE

dracut "/boot/initramfs-$release.img" "$release"
cp "/boot/vmlinuz-$release" "/boot/vmlinuz-0-rescue-$machine"
cp "/boot/initramfs-$release.img" "/boot/initramfs-0-rescue-$machine.img"
. /etc/default/grub
line="root=/dev/mapper/lab-root ro $GRUB_CMDLINE_LINUX"
echo "$line" >/etc/kernel/cmdline
add_entry() {
    cat >"/boot/loader/entries/$machine-$1.conf" <<ENTRY
title Lab Linux ($2)
version $2
linux /vmlinuz-$2
initrd /initramfs-$2.img${3:+ \$tuned_initrd}
options $line${3:+ \$tuned_params}
grub_users \$grub_users
grub_arg --unrestricted
grub_class lab
ENTRY
}
mkdir -p /boot/loader/entries
add_entry "$release" "$release" tuned
add_entry 0-rescue "0-rescue-$machine"
sed -i -e "s|@LINE@|$line|" -e "s|@BOOT@|$boot|" /boot/grub2/grub.cfg
grub2-editenv - set "saved_entry=$machine-$release" boot_success=0 boot_indeterminate=0 \
    tuned_params=skew_tick=1 tuned_initrd=
# The signed image lacks blscfg, and without Secure Boot it may load that from here.
cp -R /run/grub/usr/lib/grub/x86_64-efi /boot/grub2/

mount /dev/mapper/lab-root /mnt
mkdir /mnt/boot
mount /dev/vdc2 /mnt/boot
cp -ax /. /mnt/
mount /dev/vdc1 /mnt/boot/efi
cd /mnt/boot/efi
# The folder's name is built into Debian's GRUB.
mkdir -p EFI/BOOT EFI/debian
cp /usr/lib/shim/shimx64.efi.signed EFI/BOOT/BOOTX64.EFI
cp /usr/lib/shim/fbx64.efi.signed EFI/BOOT/fbx64.efi
cp /usr/lib/shim/shimx64.efi.signed EFI/debian/shimx64.efi
cp /usr/lib/shim/BOOTX64.CSV EFI/debian/
cp /run/grub/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed EFI/debian/grubx64.efi
cat >EFI/debian/grub.cfg <<POINTER
search --no-floppy --fs-uuid --set=dev $boot
set prefix=(\$dev)/grub2
export prefix
configfile \$prefix/grub.cfg
POINTER

cd /
umount --recursive /mnt
sync
echo "lab: loaders installed"
busybox reboot -f
