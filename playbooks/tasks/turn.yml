# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Make the next boot
  specfleet.mitigations.mitigation_step:
    step: turn
    turns_left: "{{ __mitigation_batch.turns[-1] - __mitigation_turn }}"
    timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Check the host's health, or reset it
  ansible.builtin.include_tasks: hook.yml
  when: __mitigation_batch.hook_is_due is exists

- name: Measure
  specfleet.mitigations.mitigation_step:
    step: measure
    job: "{{ __mitigation_job }}"
  delegate_to: "{{ __mitigation_job.run_on }}"
  timeout: "{{ __mitigation_job.timeout | default(0) }}"
  loop: "{{ __mitigation_step.jobs | default([]) }}"
  loop_control:
    loop_var: __mitigation_job
    label: "{{ __mitigation_job.label }}"
  register: __mitigation_measured
  ignore_errors: true
