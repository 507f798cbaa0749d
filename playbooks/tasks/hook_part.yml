# SPDX-License-Identifier: GPL-3.0-or-later
# Hosts loop over numbers to get here, not over their own files: Ansible merges includes by their item, and would
# run one host's files in another's order.
---
- name: Run a task file of the hook
  ansible.builtin.include_tasks: "{{ mitigation_hook.file }}"
  vars:
    mitigation_hook: "{{ __mitigation_step.hook.parts[__mitigation_part] | default({'file': 'no_hook.yml'}) }}"
