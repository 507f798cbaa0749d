# SPDX-License-Identifier: GPL-3.0-or-later
# Process 1 of a guest that copies the installer's image to software RAID or LVM, and installs GRUB there for both
# firmwares. The kernel's line sets $storage and $esp. vdb is the image, and the disks after it are empty.
set -eux
[ $$ = 1 ]
export PATH=/usr/sbin:/usr/bin DM_DISABLE_UDEV=1
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run

partition() {
    printf '%s\n' 'label: gpt' 'size=1MiB, type=21686148-6449-6E6F-744E-656564454649' 'size=254MiB, type=uefi' "$@" |
        sfdisk --quiet "$disk"
}
mirror() {
    mdadm --create "$1" --run --level=1 --raid-devices=2 --metadata="$2" --homehost=any --assume-clean \
        "/dev/vdc$3" "/dev/vdd$3"
}
add_mount() {
    uuid=$(blkid -p -o value -s UUID "$1")
    mkdir -p "/mnt$2" /dev/disk/by-uuid
    mount -t "$3" "$1" "/mnt$2"
    echo "UUID=$uuid $2 $3 $4 0 0" >>/run/fstab
    # update-grub names the root by UUID only if it finds udev's link.
    ln -s "$1" "/dev/disk/by-uuid/$uuid"
}

esps=/dev/vdc2
if [ "$storage" = lvm ]; then
    disks=/dev/vdc disk=/dev/vdc root=/dev/mapper/lab-root
    modprobe dm_mod
    partition type=lvm
    vgcreate lab /dev/vdc3
    lvcreate --yes --zero n --name root --size 3800M lab
    dmsetup mknodes
else
    disks='/dev/vdc /dev/vdd' root=/dev/md1
    modprobe raid1
    for disk in $disks; do partition 'size=256MiB, type=raid' type=raid; done
    mirror /dev/md0 1.2 3
    mirror /dev/md1 1.2 4
    if [ "$esp" = raid1 ]; then
        # With its metadata at the end, each member looks like a plain ESP to the firmware.
        mirror /dev/md2 1.0 2
        esps=/dev/md2
    else
        esps='/dev/vdc2 /dev/vdd2'
    fi
fi

dd if=/dev/vdb3 of=$root bs=16M iflag=direct oflag=direct status=none
add_mount $root / ext4 noatime
rm -r /mnt/boot/grub/*
if [ "$storage" = raid1 ]; then
    mv /mnt/boot /mnt/boot.old
    mkfs.ext4 -q -d /mnt/boot.old /dev/md0
    rm -r /mnt/boot.old
    add_mount /dev/md0 /boot ext4 noatime
    mdadm --detail --scan >>/mnt/etc/mdadm/mdadm.conf
fi
point=/boot/efi
for device in $esps; do
    mkfs.vfat -F 32 "$device"
    add_mount "$device" $point vfat umask=0077,nofail,x-systemd.device-timeout=60
    point=/boot/efi2
done
cp /run/fstab /mnt/etc/fstab

# These only cost time: the first three in update-grub, the others at every boot.
rm /mnt/etc/grub.d/05_debian_theme /mnt/etc/grub.d/20_linux_xen /mnt/etc/grub.d/30_os-prober
for unit in mdmonitor.service lvm2-monitor.service lvm2-lvmpolld.socket dm-event.socket blk-availability.service; do
    ln -s /dev/null "/mnt/etc/systemd/system/$unit"
done

for folder in dev proc sys run; do mount --bind /$folder /mnt/$folder; done
for disk in $disks; do chroot /mnt grub-install --target=i386-pc --locales= --fonts= --themes= "$disk"; done
chroot /mnt grub-install --target=x86_64-efi --locales= --fonts= --themes= --removable --no-nvram
[ ! -d /mnt/boot/efi2 ] || cp -R /mnt/boot/efi/EFI /mnt/boot/efi2/
chroot /mnt update-grub

umount --recursive /mnt
[ "$storage" = lvm ] || mdadm --stop --scan
sync
echo "lab: loaders installed"
busybox reboot -f
