# SPDX-License-Identifier: GPL-3.0-or-later
---
# It can hold secrets, so no task loops over it or stores it: Ansible would show them.
__benchmark_workloads: "{{ benchmark_workloads | specfleet.mitigations.parse_workloads(groups.all) }}"
# What the module returns, without what Ansible adds to each result of a loop.
__benchmark_returned: [metrics, tool, tool_version, category, activity, counters, notes]
