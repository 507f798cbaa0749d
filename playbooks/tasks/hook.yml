# SPDX-License-Identifier: GPL-3.0-or-later
# Runs the hook that the last step handed out, if any. Every host of the batch comes here, because a
# task with run_once or any_errors_fatal fails them all, and only those inside the block can be rescued.
---
- name: Run a hook, and keep the host in the play whatever it does
  block:
    - name: Run the hook for as long as the host answers
      vars:
        __mitigation_guards_hook: true
        mitigation_boot: "{{ __mitigation_step.hook.boot | default(none) }}"
      ignore_unreachable: true
      timeout: "{{ __mitigation_step.hook.timeout | default(0) }}"
      when: __mitigation_step.hook is not defined or __mitigation_step.hook.lost is not exists
      block:
        - name: Run the hook
          ansible.builtin.include_tasks: hook_part.yml
          loop: "{{ __mitigation_step.hook.numbers | default([0]) }}"
          loop_control:
            loop_var: __mitigation_part

    - name: Run the handlers that the hook notified
      ansible.builtin.meta: flush_handlers

    - name: Note that the hook has passed
      specfleet.mitigations.mitigation_step:
        step: pass_hook
  rescue:
    - name: Leave the failure for the next step to record
      ansible.builtin.meta: noop
  always:
    - name: Keep the hosts that a task failed all at once
      ansible.builtin.meta: clear_host_errors
