# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: See that kubectl finds the node and may change it
  ansible.builtin.command:
    argv: "{{ mitigation_hook.kubectl + ['patch', 'node', mitigation_hook.node, '--patch={}', '--dry-run=server'] }}"
  delegate_to: "{{ mitigation_hook.run_on }}"
  become: "{{ mitigation_hook.run_on != 'localhost' }}"
  check_mode: false
  changed_when: false
