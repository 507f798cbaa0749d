# SPDX-License-Identifier: GPL-3.0-or-later
# Sourced by configure.sh.
rm /root/kernel.deb
# Each of these costs update-grub seconds and adds nothing to a guest's entry.
rm /etc/grub.d/05_debian_theme /etc/grub.d/20_linux_xen /etc/grub.d/30_os-prober /etc/grub.d/30_uefi-firmware
echo 'Defaults !pam_session, !pam_setcred, !pam_acct_mgmt, !use_pty, !syslog' >>/etc/sudoers.d/lab
echo 'UsePAM no' >>/etc/ssh/sshd_config.d/lab.conf
install -m 755 /lab-setup/init /lab-setup/shutdown /usr/sbin/
ln -s shutdown /usr/sbin/reboot
