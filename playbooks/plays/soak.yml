# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Soak
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'soak') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Soak
      ansible.builtin.import_tasks: ../tasks/soak.yml

- name: Note the canaries that have passed
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'canaries') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Note the canaries that have passed
      specfleet.mitigations.mitigation_step:
        step: pass_canaries
      run_once: true
      register: __mitigation_step
      ignore_errors: true

    - name: Leave word of that on them, in case the run is cut short
      ansible.builtin.import_tasks: ../tasks/leave_notes.yml

- name: Undo the change on canaries that failed
  ansible.builtin.import_playbook: wave.yml
  vars:
    __mitigation_wave: revert
    __mitigation_title: Undo the change on canaries that failed
