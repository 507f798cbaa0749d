# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Look for this host's silence
  ansible.builtin.import_tasks: check.yml

- name: End the silence
  ansible.builtin.uri:
    url: "{{ mitigation_hook.url }}/api/v2/silence/{{ item }}"
    method: DELETE
    url_username: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_USER') }}"
    url_password: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_PASSWORD') }}"
    force_basic_auth: true
  delegate_to: localhost
  become: false
  changed_when: true
  loop: "{{ __mitigation_silences | map(attribute='id') | list }}"
