# SPDX-License-Identifier: GPL-3.0-or-later
# No step here may drop a host from the play: one that fails records why, and the later ones take the host home.
---
- name: Admit the next batch
  specfleet.mitigations.mitigation_step:
    step: admit
    wave: "{{ __mitigation_wave }}"
  run_once: true
  register: __mitigation_batch

- name: Take the host from lock to unlock
  specfleet.mitigations.mitigation_step:
    step: work
    turns: "{{ __mitigation_batch.turns }}"
    timeout: "{{ __mitigation_batch.timeout }}"
  when: __mitigation_batch.way == 'apart'
  register: __mitigation_step
  ignore_errors: true

- name: Take the hosts in step with each other, or end the wave
  ansible.builtin.include_tasks: "{{ __mitigation_batch.way ~ '.yml' }}"
  when: __mitigation_batch.way in ['in_step', 'stop']
