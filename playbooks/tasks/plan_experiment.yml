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

- name: Form cohorts and schedule them
  specfleet.mitigations.mitigation_step:
    step: schedule_hosts
  run_once: true

- name: List where the workloads run
  specfleet.mitigations.mitigation_step:
    step: list_tool_hosts
  register: __mitigation_tools

- name: Look for the workloads' tools
  specfleet.mitigations.mitigation_step:
    step: check_tools
    place: "{{ __mitigation_place }}"
  delegate_to: "{{ __mitigation_place }}"
  loop: "{{ __mitigation_tools.places }}"
  loop_control:
    loop_var: __mitigation_place

- name: Show the plan
  specfleet.mitigations.mitigation_step:
    step: announce
  run_once: true
