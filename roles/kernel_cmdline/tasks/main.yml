# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Change the kernel command line
  specfleet.mitigations.kernel_cmdline: &request
    parameters: "{{ kernel_cmdline_parameters }}"
    state: "{{ kernel_cmdline_state }}"
    bootloader: "{{ kernel_cmdline_bootloader }}"
    waive: "{{ kernel_cmdline_waive }}"
    catalogue: "{{ kernel_cmdline_catalogue }}"
    sysroot: "{{ kernel_cmdline_sysroot }}"
  register: kernel_cmdline_result

- name: Note whether a reboot is required
  ansible.builtin.set_fact:
    kernel_cmdline_reboot_required: "{{ kernel_cmdline_result.reboot_required }}"

- name: Reboot into the new command line
  ansible.builtin.include_tasks: reboot.yml
  when:
    - kernel_cmdline_result.reboot_required
    - kernel_cmdline_reboot_ok | bool
    - not ansible_check_mode

- name: Say that the change waits for a reboot
  ansible.builtin.debug:
    msg: The change takes effect at the next reboot. Set kernel_cmdline_reboot_ok to let this role do that.
  when:
    - kernel_cmdline_reboot_required | bool
    - not kernel_cmdline_reboot_ok | bool

- name: Check that the running line meets the request
  specfleet.mitigations.kernel_cmdline: *request
  check_mode: true
  register: __kernel_cmdline_after
  changed_when: false
  when:
    - kernel_cmdline_result.reboot_required
    - not kernel_cmdline_reboot_required | bool

- name: Fail if the reboot did not apply the change
  ansible.builtin.fail:
    msg: >-
      The default entry reads '{{ __kernel_cmdline_after.before }}', but the host came back on another line.
      Its kernel may come from the network or a hypervisor; compare the lines of bootloader_facts.
  when: __kernel_cmdline_after.reboot_required | default(false)

- name: Check that the parameters took effect
  specfleet.mitigations.mitigation_verify:
    parameters: "{{ kernel_cmdline_parameters }}"
    catalogue: "{{ kernel_cmdline_catalogue }}"
    sysroot: "{{ kernel_cmdline_sysroot }}"
  when:
    - kernel_cmdline_state == 'present'
    - not kernel_cmdline_reboot_required | bool
    - kernel_cmdline_result.running is not none
