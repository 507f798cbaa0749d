# SPDX-License-Identifier: GPL-3.0-or-later
---
# Its verdict is not trusted either way: the next task reads the boot id itself.
- name: Reboot
  ansible.builtin.reboot:
    msg: Reboot by specfleet.mitigations
    reboot_timeout: "{{ __mitigation_next.reboot_timeout }}"
  when: __mitigation_next.reboot
  register: __mitigation_reboot
  failed_when: false
  ignore_unreachable: true

- name: Verify the boot
  specfleet.mitigations.mitigation_step:
    step: confirm
    details:
      reboot_error: "{{ __mitigation_reboot.msg | default('') }}"
  # Here and below, because SSH can wait for hours on a host that has lost power.
  timeout: "{{ __mitigation_next.confirm_timeout }}"
  register: __mitigation_arrival

- name: Run the health hook
  ansible.builtin.include_tasks: "{{ __mitigation_next.health_tasks or 'no_hook.yml' }}"
  vars:
    mitigation_boot: "{{ __mitigation_next.boot }}"

- name: Measure
  specfleet.mitigations.mitigation_step:
    step: measure
    details:
      job: "{{ __mitigation_job }}"
  delegate_to: "{{ __mitigation_job.run_on }}"
  timeout: "{{ __mitigation_job.timeout | default(0) }}"
  loop: "{{ __mitigation_arrival.jobs }}"
  loop_control:
    loop_var: __mitigation_job
    label: "{{ __mitigation_job.label }}"
