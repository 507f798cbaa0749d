# SPDX-License-Identifier: GPL-3.0-or-later
# Measures what mitigations cost; without mitigation_reboot_ok it only prints the plan. See docs/measure.md.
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
        __mitigation_playbook: ab

- name: Finish with the hosts that an earlier run left out of service
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: unfinished
    __mitigation_title: Finish with the hosts that an earlier run left out of service

- name: Make a crossover
  ansible.builtin.import_playbook: plays/crossover.yml

- name: Measure the canaries of pending kernel updates
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: first
    __mitigation_title: Measure the canaries of pending kernel updates

- name: Measure
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: rest
    __mitigation_title: Measure

- name: Try again where no canary could start
  ansible.builtin.import_playbook: plays/wave.yml
  vars:
    __mitigation_wave: first_again
    __mitigation_title: Try again where no canary could start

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
