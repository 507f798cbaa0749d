# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Admit the next batch
  specfleet.mitigations.mitigation_step:
    step: admit
  run_once: true
  register: __mitigation_batch

- name: Leave the remaining hosts alone once the run is stopped
  ansible.builtin.meta: end_play
  when: __mitigation_batch.stop

- name: Lock the host
  specfleet.mitigations.mitigation_step:
    step: claim
  register: __mitigation_claim

- name: Take the host through its boots
  ansible.builtin.include_tasks: host.yml
  when: __mitigation_claim.claimed
