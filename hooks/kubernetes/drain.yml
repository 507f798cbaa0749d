# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: See whether the node is cordoned already
  ansible.builtin.command:
    argv: "{{ mitigation_hook.kubectl + ['get', 'node', mitigation_hook.node, '-o=jsonpath={.spec.unschedulable}'] }}"
  delegate_to: "{{ mitigation_hook.run_on }}"
  become: "{{ mitigation_hook.run_on != 'localhost' }}"
  changed_when: false
  register: __mitigation_cordoned

- name: Note on the host that the cordon is ours
  specfleet.mitigations.drain_notes:
    name: kubernetes
    add: "{{ {} if __mitigation_cordoned.stdout == 'true' else {mitigation_hook.node: 'cordoned'} }}"

- name: Cordon the node, and evict its pods as their disruption budgets allow
  ansible.builtin.command:
    argv: >-
      {{ mitigation_hook.kubectl
         + ['drain', mitigation_hook.node, '--ignore-daemonsets', '--timeout=%ss' % mitigation_hook.seconds]
         + mitigation_hook.drain_options }}
  delegate_to: "{{ mitigation_hook.run_on }}"
  become: "{{ mitigation_hook.run_on != 'localhost' }}"
  changed_when: true
