# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Start the run
  ansible.builtin.import_role:
    name: specfleet.mitigations.mitigation
    tasks_from: start

- name: Check the host
  specfleet.mitigations.mitigation_step:
    step: check_host

- name: Show the plan
  specfleet.mitigations.mitigation_step:
    step: announce
  run_once: true
  register: __mitigation_plan
