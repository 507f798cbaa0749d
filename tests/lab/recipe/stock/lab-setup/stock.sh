# SPDX-License-Identifier: GPL-3.0-or-later
# Sourced by configure.sh.
rm -f /etc/systemd/system/timers.target.wants/* /etc/systemd/system/multi-user.target.wants/e2scrub_reap.service
# A user manager would start at every SSH login, and systemd-boot's updater would change the ESP.
systemctl mask user@.service getty@.service serial-getty@.service getty-static.service \
    systemd-boot-update.service systemd-pstore.service systemd-tmpfiles-clean.timer \
    modprobe@drm.service modprobe@fuse.service modprobe@configfs.service modprobe@dm_mod.service \
    modprobe@loop.service modprobe@efi_pstore.service systemd-binfmt.service \
    systemd-sysusers.service systemd-update-utmp.service systemd-update-utmp-runlevel.service \
    systemd-modules-load.service kmod-static-nodes.service systemd-boot-system-token.service \
    systemd-repart.service systemd-firstboot.service systemd-random-seed.service systemd-pcrphase.service \
    dev-hugepages.mount dev-mqueue.mount sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount
for service in nginx redis-server; do
    [ ! -e "/lib/systemd/system/$service.service" ] || systemctl disable "$service"
done
systemctl enable lab-network.service
systemctl set-default multi-user.target
mkdir -p /etc/systemd/system-generators
for generator in cryptsetup getty gpt-auto hibernate-resume integritysetup rc-local system-update sysv veritysetup; do
    ln -s /dev/null "/etc/systemd/system-generators/systemd-$generator-generator"
done
# Keeps the names eth0 and eth1.
ln -s /dev/null /etc/systemd/network/99-default.link
update-initramfs -c -k "$(ls /lib/modules)"
