# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Make the next boot
  block:
    - name: Prepare the next boot
      specfleet.mitigations.mitigation_step:
        step: arm
      register: __mitigation_next

    - name: Boot
      ansible.builtin.include_tasks: boot.yml
      when: __mitigation_next.proceed
  rescue:
    - name: Record the failure
      ansible.builtin.import_tasks: failure.yml
