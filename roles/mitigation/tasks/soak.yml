# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Go straight on when there is no soak
  ansible.builtin.meta: end_play
  when: not __mitigation_plan.soak

- name: Let the canaries soak
  specfleet.mitigations.mitigation_step:
    step: soak
  run_once: true

- name: Check the canary again
  block:
    - name: See that the canary stayed up
      specfleet.mitigations.mitigation_step:
        step: check_canary
      register: __mitigation_canary

    - name: Run the health hook
      ansible.builtin.include_tasks: "{{ __mitigation_canary.health_tasks or 'no_hook.yml' }}"
      vars:
        mitigation_boot: {purpose: soak, number: null, profile: null}
  rescue:
    - name: Record the failure
      ansible.builtin.import_tasks: failure.yml

- name: Stop the rollout if the canary failed
  specfleet.mitigations.mitigation_step:
    step: judge_canary
