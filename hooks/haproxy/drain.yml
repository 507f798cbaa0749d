# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Read the server's state
  specfleet.mitigations.haproxy_server:
    socket: "{{ mitigation_hook.socket }}"
    server: "{{ mitigation_hook.server }}"
    backends: "{{ mitigation_hook.backends }}"
  delegate_to: "{{ item }}"
  become: "{{ item != 'localhost' }}"
  loop: "{{ mitigation_hook.balancers }}"
  register: __mitigation_read

- name: Note that state on the host
  specfleet.mitigations.drain_notes:
    name: haproxy
    add: "{{ {(__mitigation_note.values() | join(' ')): __mitigation_note | combine({'states': item.states})} }}"
  vars:
    __mitigation_note:
      balancer: "{{ item.item }}"
      socket: "{{ mitigation_hook.socket }}"
      server: "{{ mitigation_hook.server }}"
      backends: "{{ mitigation_hook.backends | join(',') }}"
  loop: "{{ __mitigation_read.results }}"
  loop_control:
    label: "{{ item.item }}"

# One host at a time, or the last two of a backend would each count on the other.
- name: Send the server no new traffic
  specfleet.mitigations.haproxy_server:
    step: drain
    socket: "{{ mitigation_hook.socket }}"
    server: "{{ mitigation_hook.server }}"
    backends: "{{ mitigation_hook.backends }}"
    min_servers: "{{ mitigation_hook.min_servers }}"
  delegate_to: "{{ item }}"
  become: "{{ item != 'localhost' }}"
  throttle: 1
  loop: "{{ mitigation_hook.balancers }}"

- name: Wait for its connections to end, and put it in maintenance
  specfleet.mitigations.haproxy_server:
    step: disable
    socket: "{{ mitigation_hook.socket }}"
    server: "{{ mitigation_hook.server }}"
    backends: "{{ mitigation_hook.backends }}"
    seconds: "{{ mitigation_hook.seconds }}"
  delegate_to: "{{ item }}"
  become: "{{ item != 'localhost' }}"
  loop: "{{ mitigation_hook.balancers }}"
