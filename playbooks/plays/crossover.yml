# SPDX-License-Identifier: GPL-3.0-or-later
# One play without `serial`: Ansible ends the playbook when a whole batch is lost, and the others would stay in their trials.
---
- name: Serve on both profiles, and swap
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'together') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Begin the crossover
      specfleet.mitigations.mitigation_step:
        step: begin_crossover
      run_once: true
      register: __mitigation_crossover

    - name: Lock the host
      specfleet.mitigations.mitigation_step:
        step: claim
      timeout: "{{ __mitigation_crossover.timeout }}"
      register: __mitigation_step
      ignore_errors: true

    - name: Take each turn
      ansible.builtin.include_tasks: ../tasks/crossover_turn.yml
      loop: "{{ __mitigation_crossover.turns }}"
      loop_control:
        loop_var: __mitigation_turns_left
