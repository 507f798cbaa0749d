# SPDX-License-Identifier: GPL-3.0-or-later
# A node of an AWX workflow that waits for the next change window; touches no host. See docs/awx.md.
---
- name: Wait
  hosts: localhost
  gather_facts: false
  timeout: 0
  tasks:
    - name: Wait for the next change window
      specfleet.mitigations.mitigation_step:
        step: wait_for_window
