# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Watch the guards
  specfleet.mitigations.mitigation_step:
    step: watch
  run_once: true
  register: __mitigation_step
  ignore_errors: true

- name: Keep in touch with the hosts that serve
  specfleet.mitigations.mitigation_step:
    step: check_in
  timeout: "{{ __mitigation_batch.check_in_timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Boot
  ansible.builtin.import_tasks: turn.yml
