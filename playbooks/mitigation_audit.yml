# SPDX-License-Identifier: GPL-3.0-or-later
# Reads each host's mitigations and reports them; changes nothing. See docs/audit.md.
---
- name: Audit
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Audit
      ansible.builtin.import_role:
        name: specfleet.mitigations.mitigation
        tasks_from: audit

- name: Report
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: specfleet.mitigations.mitigation
        tasks_from: finish
