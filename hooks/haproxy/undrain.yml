# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Read on the host what state the server had
  specfleet.mitigations.drain_notes:
    name: haproxy
  register: __mitigation_noted

- name: Give it that state again, once its health check passes
  specfleet.mitigations.haproxy_server:
    step: restore
    socket: "{{ item.socket }}"
    server: "{{ item.server }}"
    before: "{{ item.states }}"
    seconds: "{{ mitigation_hook.seconds }}"
  delegate_to: "{{ item.balancer }}"
  become: "{{ item.balancer != 'localhost' }}"
  loop: "{{ __mitigation_noted.notes.values() | list }}"
  loop_control:
    label: "{{ item.balancer }}"

- name: Forget that state, since the next change is somebody else's
  specfleet.mitigations.drain_notes:
    name: haproxy
    forget: true
