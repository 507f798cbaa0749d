# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Let the canaries soak
  specfleet.mitigations.mitigation_step:
    step: soak
  run_once: true
  register: __mitigation_batch

- name: See that the canary stayed up, and its services too
  specfleet.mitigations.mitigation_step:
    step: check_canary
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Check the canary's health
  ansible.builtin.include_tasks: hook.yml

- name: Stop the rollout if the canary failed
  specfleet.mitigations.mitigation_step:
    step: judge_canary
