# SPDX-License-Identifier: GPL-3.0-or-later
# The plays of enforcement and of rollback.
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
      ansible.builtin.import_tasks: ../tasks/plan.yml

- name: Leave the approval on the hosts
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Go straight on when there is no approval
      ansible.builtin.meta: end_play
      when: not __mitigation_plan.approved

    - name: Leave the approval on the host
      ansible.builtin.import_tasks: ../tasks/leave_notes.yml

- name: Finish with the hosts that an earlier run left out of service
  ansible.builtin.import_playbook: wave.yml
  vars:
    __mitigation_wave: unfinished
    __mitigation_title: Finish with the hosts that an earlier run left out of service

- name: Change the canaries
  ansible.builtin.import_playbook: wave.yml
  vars:
    __mitigation_wave: first
    __mitigation_title: Change the canaries

- name: Soak
  ansible.builtin.import_playbook: soak.yml

- name: Change the other hosts
  ansible.builtin.import_playbook: wave.yml
  vars:
    __mitigation_wave: rest
    __mitigation_title: Change the other hosts

- name: Try again where no canary could start
  ansible.builtin.import_playbook: wave.yml
  vars:
    __mitigation_wave: first_again
    __mitigation_title: Try again where no canary could start

- name: Soak
  ansible.builtin.import_playbook: soak.yml

- name: Try again with the hosts that were passed over
  ansible.builtin.import_playbook: wave.yml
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
