# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Measure what mitigations cost
  ansible.builtin.import_playbook: playbooks/mitigation_ab.yml
