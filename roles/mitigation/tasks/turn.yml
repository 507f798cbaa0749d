# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Make the next boot
  block:
    - name: Prepare the next boot
      specfleet.mitigations.mitigation_step:
        step: arm
        details:
          turns_left: "{{ __mitigation_batch.turns[-1] - __mitigation_turn }}"
      register: __mitigation_next

    - name: Boot
      ansible.builtin.include_tasks: boot.yml
      when: __mitigation_next.proceed
  rescue:
    - name: Record the failure
      ansible.builtin.import_tasks: failure.yml
