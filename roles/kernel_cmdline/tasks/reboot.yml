# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: reboot | Read the boot id
  ansible.builtin.slurp:
    src: "{{ kernel_cmdline_sysroot }}{{ __kernel_cmdline_boot_id }}"
  register: __kernel_cmdline_old_boot

- name: reboot | Refuse to reboot the controller
  ansible.builtin.fail:
    msg: The change is made, but this host is the machine that runs Ansible. Reboot it yourself.
  when: >-
    __kernel_cmdline_old_boot.content | b64decode | trim
    == lookup('ansible.builtin.file', __kernel_cmdline_boot_id, errors='ignore')

- name: reboot | Read the boot stack
  specfleet.mitigations.bootloader_facts:
    bootloader: "{{ kernel_cmdline_bootloader }}"
    waive: "{{ kernel_cmdline_waive }}"
    sysroot: "{{ kernel_cmdline_sysroot }}"

- name: reboot | Refuse a reboot that might not end in the default entry
  ansible.builtin.fail:
    msg: The change is made, but the host was not rebooted. {{ ansible_facts.bootloader.reboot_refusals | join(' ') }}
  when: ansible_facts.bootloader.reboot_refusals | length > 0

- name: reboot | Reboot a running system, never a file tree
  when: kernel_cmdline_sysroot == '/'
  block:
    - name: reboot | Reboot
      ansible.builtin.reboot:
        reboot_timeout: "{{ kernel_cmdline_reboot_timeout }}"
        # Stray output can pass for a new boot id while the host is still going down. This cannot.
        test_command: >-
          grep -qvxF {{ __kernel_cmdline_old_boot.content | b64decode | trim | quote }} {{ __kernel_cmdline_boot_id }}

    - name: reboot | Note that the reboot is done
      ansible.builtin.set_fact:
        kernel_cmdline_reboot_required: false
