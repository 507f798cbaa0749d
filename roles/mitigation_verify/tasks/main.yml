# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Verify the kernel parameters
  specfleet.mitigations.mitigation_verify:
    parameters: "{{ mitigation_verify_parameters }}"
    sysroot: "{{ mitigation_verify_sysroot }}"
    catalogue: "{{ mitigation_verify_catalogue }}"
  register: mitigation_verify_result
  # Without checks nothing was judged, which is an error either way.
  failed_when:
    - mitigation_verify_result is failed
    - mitigation_verify_fail | bool or mitigation_verify_result.checks | default([]) | length == 0

- name: Show each parameter's result
  ansible.builtin.debug:
    var: mitigation_verify_result.checks
