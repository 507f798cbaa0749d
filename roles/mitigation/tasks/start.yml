# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Read the variables
  specfleet.mitigations.mitigation_step:
    step: read_inputs
    details:
      playbook: "{{ __mitigation_playbook }}"

- name: Check the inputs and start the run
  specfleet.mitigations.mitigation_step:
    step: start
    details:
      playbook: "{{ __mitigation_playbook }}"
      matched: "{{ query('ansible.builtin.inventory_hostnames', mitigation_hosts | default('all', true)) }}"
  run_once: true
