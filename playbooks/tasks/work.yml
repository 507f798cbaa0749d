# SPDX-License-Identifier: GPL-3.0-or-later
# No step here may drop a host from the play: one that fails records why, and the later ones take the host home.
---
- name: Admit the next batch
  specfleet.mitigations.mitigation_step:
    step: admit
    wave: "{{ __mitigation_wave }}"
  run_once: true
  register: __mitigation_batch

- name: Leave the remaining hosts alone once none of them may start
  ansible.builtin.meta: end_play
  when: __mitigation_batch.stop

- name: Go on to the next batch if no host of this one may start
  ansible.builtin.meta: end_batch
  when: not __mitigation_batch.turns

- name: Lock the host
  specfleet.mitigations.mitigation_step:
    step: claim
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Take the host out of service
  ansible.builtin.include_tasks: hook.yml
  when: __mitigation_batch.hooks

# Every host takes the same turns and finds its own next boot inside each. Ansible merges
# includes by their loop item, so a loop over a host's own schedule would run in another host's order.
- name: Make each boot
  ansible.builtin.include_tasks: turn.yml
  loop: "{{ __mitigation_batch.turns }}"
  loop_control:
    loop_var: __mitigation_turn

- name: See whether the host is fit for service
  specfleet.mitigations.mitigation_step:
    step: check_home
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Return the host to service
  ansible.builtin.include_tasks: hook.yml
  when: __mitigation_batch.hooks

- name: Clean up and unlock the host
  specfleet.mitigations.mitigation_step:
    step: release
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true
