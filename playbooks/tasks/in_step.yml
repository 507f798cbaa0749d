# SPDX-License-Identifier: GPL-3.0-or-later
# For a batch that needs Ansible between its steps: for a hook, for a workload that runs elsewhere, or to share forks.
# No step here may drop a host from the play: one that fails records why, and the later ones take the host home.
---
- name: Lock the host
  specfleet.mitigations.mitigation_step:
    step: claim
  # Here and elsewhere, because SSH can wait for hours on a host that has lost power.
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true

- name: Take the host out of service
  ansible.builtin.include_tasks: hook.yml
  when: __mitigation_batch.hook_is_due is exists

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
  when: __mitigation_batch.hook_is_due is exists

- name: Clean up and unlock the host
  specfleet.mitigations.mitigation_step:
    step: release
  timeout: "{{ __mitigation_batch.timeout }}"
  register: __mitigation_step
  ignore_errors: true
