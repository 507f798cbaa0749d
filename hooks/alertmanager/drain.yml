# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Look for this host's silence
  ansible.builtin.import_tasks: check.yml

- name: Silence the host's alerts, or extend the silence
  ansible.builtin.uri:
    url: "{{ mitigation_hook.url }}/api/v2/silences"
    method: POST
    body_format: json
    body:
      id: "{{ __mitigation_silences[0].id | default('') }}"
      matchers:
        - name: "{{ mitigation_hook.label }}"
          value: "{{ mitigation_hook.pattern }}"
          isRegex: true
      # Alertmanager reads a time in the past as its own now.
      startsAt: "{{ __mitigation_silences[0].startsAt | default('2000-01-01T00:00:00Z') }}"
      endsAt: "{{ mitigation_hook.until }}"
      createdBy: specfleet.mitigations
      comment: "{{ inventory_hostname }} is rebooted by {{ mitigation_hook.owner }}"
    url_username: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_USER') }}"
    url_password: "{{ lookup('ansible.builtin.env', 'ALERTMANAGER_PASSWORD') }}"
    force_basic_auth: true
  delegate_to: localhost
  become: false
  changed_when: true
