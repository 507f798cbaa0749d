#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# Usage, as root and as a process group's leader: make-disk.sh FOLDER FLAVOUR PACKAGES
# Fills FOLDER/disk.raw with Debian 12. It mounts nothing and works on plain files only.
set -eu
folder=$1 flavour=$2 packages=$3
recipe=$(dirname "$0")
tree=$folder/tree
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
umask 022

# The caller cannot signal root's processes, so the end of standard input is the order to stop.
exec 3<&0 </dev/null
{ cat <&3; kill -TERM 0; } >/dev/null 2>&1 &
trap 'exit 1' TERM
trap 'trap "" TERM; rm -rf --one-file-system "$tree"' EXIT

# With no /sys and no disks in the chroot, package scripts cannot reach this machine's boot set-up.
# shellcheck disable=SC2016
INITRD=No mmdebstrap --mode=root --variant=apt --architectures=amd64 --include="$packages" \
    --skip=chroot/mount --skip=download/empty --skip=essential/unlink \
    --aptopt='Acquire::Languages "none"' --aptopt='Acquire::Retries "3"' \
    --aptopt='APT::Keep-Downloaded-Packages "true"' \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --setup-hook='mkdir -p "$1/etc/ssh" && touch "$1/etc/ssh/ssh_host_rsa_key" "$1/etc/ssh/ssh_host_ecdsa_key"' \
    --customize-hook='cp "$1"/var/cache/apt/archives/linux-image-*+deb12-*.deb "$1/root/kernel.deb"' \
    bookworm "$tree"

cp -R "$recipe/common/." "$recipe/$flavour/." "$tree/"
rm -f "$tree"/etc/ssh/ssh_host_*
install -m 600 "$folder/host_key" "$tree/etc/ssh/ssh_host_ed25519_key"
install -D -m 644 "$folder/user_key.pub" "$tree/etc/ssh/authorized_keys/lab"
chroot "$tree" /bin/sh /lab-setup/configure.sh "$flavour"
install -m 644 "$tree"/boot/vmlinuz-* "$folder/vmlinuz"

sfdisk --quiet "$folder/disk.raw" <<TABLE
label: gpt
start=1MiB, size=1MiB, type=21686148-6449-6E6F-744E-656564454649
start=2MiB, size=254MiB, type=uefi
start=256MiB, size=3800MiB, type=linux
TABLE
mkfs.vfat -F 32 -C "$folder/esp.raw" $((254 * 1024))
dd if="$folder/esp.raw" of="$folder/disk.raw" bs=1M seek=2 conv=notrunc,sparse status=none
rm "$folder/esp.raw"
mkfs.ext4 -q -F -b 4096 -d "$tree" -E offset=$((256 << 20)),nodiscard,lazy_itable_init=0 "$folder/disk.raw" 3800M
