# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Check the workloads, and forget earlier results
  ansible.builtin.set_fact:
    __benchmark_labels: "{{ __benchmark_workloads | list }}"
    benchmark_results: {}

- name: Measure each workload
  specfleet.mitigations.benchmark:
    workload: "{{ __benchmark_workloads[__benchmark_label].name }}"
    options: "{{ __benchmark_workloads[__benchmark_label].options }}"
    runs: "{{ benchmark_runs }}"
    seconds: "{{ benchmark_seconds }}"
  delegate_to: "{{ __benchmark_workloads[__benchmark_label].run_on or inventory_hostname }}"
  # Hosts that share a load generator would disturb each other's figures.
  throttle: "{{ 1 if __benchmark_workloads.values() | selectattr('run_on') | list else 0 }}"
  loop: "{{ __benchmark_labels }}"
  loop_control:
    loop_var: __benchmark_label
  register: __benchmark_measured

- name: Keep the results
  ansible.builtin.set_fact:
    benchmark_results: >-
      {{ dict(__benchmark_labels | zip(
           __benchmark_measured.results | map('dict2items')
           | map('selectattr', 'key', 'in', __benchmark_returned) | map('items2dict'))) }}
  when: __benchmark_measured is not skipped
