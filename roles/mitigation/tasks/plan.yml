# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Start the run
  ansible.builtin.import_tasks: start.yml

- name: Check the host
  specfleet.mitigations.mitigation_step:
    step: check_host

- name: Show the plan
  ansible.builtin.import_tasks: announce.yml
