# SPDX-License-Identifier: GPL-3.0-or-later
# All hosts come here, for the reason that hook.yml gives. The steps know which of them move.
---
- name: Take the host out of service
  ansible.builtin.include_tasks: hook.yml

- name: Make each boot
  ansible.builtin.include_tasks: crossover_boot.yml
  loop: "{{ __mitigation_batch.turns }}"
  loop_control:
    loop_var: __mitigation_turn

- name: See whether the host is fit for service
  specfleet.mitigations.mitigation_step:
    step: check_fitness
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Return the host to service
  ansible.builtin.include_tasks: hook.yml

- name: Note that it serves
  specfleet.mitigations.mitigation_step:
    step: end_move
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true
