# SPDX-License-Identifier: GPL-3.0-or-later
# The plays of enforcement and of rollback.
---
- name: Check the hosts and plan
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Check the hosts and plan
      ansible.builtin.import_tasks: ../tasks/plan.yml

- name: Leave the approval on the hosts
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Go straight on when there is no approval
      ansible.builtin.meta: end_play
      when: not __mitigation_plan.approved

    - name: Leave the approval on the host
      ansible.builtin.import_tasks: ../tasks/leave_notes.yml

- name: Finish with the hosts that an earlier run left out of service
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'unfinished') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  serial: "{{ mitigation_serial | default(1, true) }}"
  tasks:
    - name: Finish with the hosts that an earlier run left out of service
      ansible.builtin.import_tasks: ../tasks/work.yml

- name: Change the canaries
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'first') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  serial: "{{ mitigation_serial | default(1, true) }}"
  tasks:
    - name: Change the canaries
      ansible.builtin.import_tasks: ../tasks/work.yml

- name: Soak
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'canaries') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Soak
      ansible.builtin.import_tasks: ../tasks/soak.yml

- name: Note the canaries that have passed
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'canaries') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  tasks:
    - name: Note the canaries that have passed
      specfleet.mitigations.mitigation_step:
        step: pass_canaries
      run_once: true
      register: __mitigation_step
      ignore_errors: true

    - name: Leave word of that on them, in case the run is cut short
      ansible.builtin.import_tasks: ../tasks/leave_notes.yml

- name: Undo the change on canaries that failed
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'revert') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  serial: "{{ mitigation_serial | default(1, true) }}"
  tasks:
    - name: Undo the change on canaries that failed
      ansible.builtin.import_tasks: ../tasks/work.yml

- name: Change the other hosts
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'rest') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  become: true
  serial: "{{ mitigation_serial | default(1, true) }}"
  tasks:
    - name: Change the other hosts
      ansible.builtin.import_tasks: ../tasks/work.yml

- name: Report
  hosts: "{{ query('specfleet.mitigations.play_hosts', 'targets') }}"
  gather_facts: false
  strategy: ansible.builtin.linear
  any_errors_fatal: false
  debugger: never
  timeout: 0
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: specfleet.mitigations.mitigation
        tasks_from: finish
