# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Extend the silence after each boot
  when: mitigation_boot.purpose != 'soak'
  block:
    - name: Extend the silence
      ansible.builtin.import_tasks: drain.yml
  rescue:
    - name: Go on, since this says nothing of the host's health
      ansible.builtin.debug:
        msg: The silence could not be extended, so the host's alerts may fire.
