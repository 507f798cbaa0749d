# SPDX-License-Identifier: GPL-3.0-or-later
# If the first step fails, the hosts only check in, and the next turn begins to send them home.
---
- name: Watch the guards, and choose who moves
  specfleet.mitigations.mitigation_step:
    step: direct
    turns_left: "{{ __mitigation_turns_left }}"
  run_once: true
  register: __mitigation_batch
  ignore_errors: true

- name: End once all hosts are given back
  ansible.builtin.meta: end_play
  when: __mitigation_batch.done | default(false)

- name: Check in, begin a move, or leave
  specfleet.mitigations.mitigation_step:
    step: take_part
  timeout: "{{ __mitigation_batch.timeout | default(__mitigation_crossover.timeout) }}"
  register: __mitigation_step
  ignore_errors: true

- name: Move
  ansible.builtin.include_tasks: crossover_move.yml
  when: __mitigation_batch.turns | default([]) | length > 0
