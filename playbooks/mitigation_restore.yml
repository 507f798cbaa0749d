# SPDX-License-Identifier: GPL-3.0-or-later
# Removes whatever an interrupted run left on the hosts. See docs/recover.md.
---
- name: Look for leftovers
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Look for leftovers
      ansible.builtin.import_tasks: tasks/plan.yml
      vars:
        __mitigation_playbook: restore

- name: Restore
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: unfinished
    __mitigation_title: Restore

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
