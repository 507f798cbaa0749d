# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Audit the hosts
  ansible.builtin.import_tasks: audit.yml

- name: Write the report
  ansible.builtin.import_tasks: finish.yml
