# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Read on the host whether the cordon is ours
  specfleet.mitigations.drain_notes:
    name: kubernetes
  register: __mitigation_noted

- name: Uncordon the node
  ansible.builtin.command:
    argv: "{{ mitigation_hook.kubectl + ['uncordon', item] }}"
  delegate_to: "{{ mitigation_hook.run_on }}"
  become: "{{ mitigation_hook.run_on != 'localhost' }}"
  changed_when: true
  loop: "{{ __mitigation_noted.notes | list }}"

- name: Forget the cordon, since the next is somebody else's
  specfleet.mitigations.drain_notes:
    name: kubernetes
    forget: true
