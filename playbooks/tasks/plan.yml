# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Start the run
  ansible.builtin.import_role:
    name: specfleet.mitigations.mitigation
    tasks_from: start

- name: Check the host
  specfleet.mitigations.mitigation_step:
    step: check_host
  register: __mitigation_step

- name: See that the host's ready hooks would work
  ansible.builtin.include_tasks: hook.yml
  when: __mitigation_step.hook is defined

- name: Show the plan
  specfleet.mitigations.mitigation_step:
    step: announce
  run_once: true
  register: __mitigation_plan
