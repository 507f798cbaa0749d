# SPDX-License-Identifier: GPL-3.0-or-later
# One wave of a rollout. Its hosts come in the order of their batches, and `serial` gives the size of each.
# The defaults are for a syntax check of this file alone.
---
- name: "{{ __mitigation_title | default('A wave') }}"
  hosts: "{{ query('specfleet.mitigations.play_hosts', __mitigation_wave | default('rest')) }}"
  serial: "{{ query('specfleet.mitigations.play_hosts', __mitigation_wave | default('rest'), 'sizes') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Work on a batch
      ansible.builtin.import_tasks: ../tasks/work.yml
