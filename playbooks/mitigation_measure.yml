# SPDX-License-Identifier: GPL-3.0-or-later
# Runs workloads on hosts as they are, with no reboot. See docs/measure-now.md.
# `become` is for the lock and the hooks. Steps leave it out of every call that can do without.
---
- name: Check the hosts and plan
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Check the hosts and plan
      ansible.builtin.import_tasks: tasks/plan_experiment.yml
      vars:
        __mitigation_playbook: measure

- name: Measure
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: rest
    __mitigation_title: Measure

- name: Try again with the hosts that were passed over
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: rest_again
    __mitigation_title: Try again with the hosts that were passed over

- name: Report
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: specfleet.mitigations.mitigation
        tasks_from: finish
