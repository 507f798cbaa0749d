# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Store on the host what a later run will need
  specfleet.mitigations.mitigation_step:
    step: leave_notes
  timeout: 300
  register: __mitigation_step
  ignore_errors: true
