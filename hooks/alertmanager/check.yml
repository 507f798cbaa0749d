# SPDX-License-Identifier: GPL-3.0-or-later
# The other files start with this one. Alertmanager itself remembers the silence, by its author and comment.
---
- name: Ask Alertmanager for the silences of this label
  ansible.builtin.uri:
    url: "{{ mitigation_hook.url }}/api/v2/silences?{{ {'filter': __mitigation_filter} | urlencode }}"
    url_username: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_USER') }}"
    url_password: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_PASSWORD') }}"
    force_basic_auth: true
  vars:
    __mitigation_filter: '{{ mitigation_hook.label }}=~"{{ mitigation_hook.pattern }}"'
  delegate_to: localhost
  become: false
  check_mode: false
  register: __mitigation_found

- name: Pick out this host's own
  ansible.builtin.set_fact:
    __mitigation_silences: >-
      {{ __mitigation_found.json | selectattr('createdBy', 'eq', 'specfleet.mitigations')
         | selectattr('comment', 'match', (inventory_hostname | regex_escape) ~ ' ')
         | rejectattr('status.state', 'eq', 'expired') | list }}
