# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: See that each HAProxy has the server, and lets its state be changed
  specfleet.mitigations.haproxy_server:
    socket: "{{ mitigation_hook.socket }}"
    server: "{{ mitigation_hook.server }}"
    backends: "{{ mitigation_hook.backends }}"
  delegate_to: "{{ item }}"
  become: "{{ item != 'localhost' }}"
  check_mode: false
  loop: "{{ mitigation_hook.balancers }}"
