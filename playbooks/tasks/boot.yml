# SPDX-License-Identifier: GPL-3.0-or-later
---
# Its verdict is not trusted either way: the next task reads the boot id itself.
- name: Reboot
  ansible.builtin.reboot:
    msg: Reboot by specfleet.mitigations
    reboot_command: "{{ __mitigation_step.proceed.command | default(omit) }}"
    reboot_timeout: "{{ __mitigation_step.proceed.reboot_timeout }}"
  when: __mitigation_step.proceed.reboot
  register: __mitigation_reboot
  failed_when: false
  ignore_errors: true
  ignore_unreachable: true

- name: Verify the boot
  specfleet.mitigations.mitigation_step:
    step: confirm
    reboot_error: "{{ __mitigation_reboot.msg | default('') }}"
  timeout: "{{ __mitigation_step.proceed.confirm_timeout }}"
  register: __mitigation_step
  ignore_errors: true
