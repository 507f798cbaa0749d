# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Start a report
  ansible.builtin.import_tasks: start.yml
  vars:
    __mitigation_playbook: report

- name: Write the report
  ansible.builtin.import_tasks: finish.yml
