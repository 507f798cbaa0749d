# SPDX-License-Identifier: GPL-3.0-or-later
---
# After a quick reboot the node still shows the Ready of its last boot, so the boot's id is compared too.
- name: Wait until the node is Ready in this boot
  ansible.builtin.command:
    argv: "{{ mitigation_hook.kubectl + ['get', 'node', mitigation_hook.node, '-o=jsonpath=' ~ __mitigation_fields] }}"
  vars:
    __mitigation_fields: '{.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}'
  delegate_to: "{{ mitigation_hook.run_on }}"
  become: "{{ mitigation_hook.run_on != 'localhost' }}"
  changed_when: false
  register: __mitigation_node
  until: __mitigation_node.stdout | default('') == mitigation_boot.id ~ ' True'
  retries: "{{ mitigation_hook.seconds // 5 + 1 }}"
  delay: 5
