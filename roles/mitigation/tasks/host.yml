# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Take the host out of service
  block:
    - name: Run the drain hook
      ansible.builtin.include_tasks: "{{ __mitigation_claim.drain_tasks or 'no_hook.yml' }}"
  rescue:
    - name: Record the failure
      ansible.builtin.import_tasks: failure.yml
      vars:
        __mitigation_hook: drain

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
  register: __mitigation_home

- name: Return the host to service
  block:
    - name: Run the undrain hook
      ansible.builtin.include_tasks: "{{ __mitigation_home.undrain_tasks or 'no_hook.yml' }}"
  rescue:
    - name: Record the failure
      ansible.builtin.import_tasks: failure.yml
      vars:
        __mitigation_hook: undrain

- name: Clean up and unlock the host
  specfleet.mitigations.mitigation_step:
    step: release
