# SPDX-License-Identifier: GPL-3.0-or-later
---
# What differs from site to site. The organization, inventory and credentials must exist already.
mitigation_awx_organization: Default
mitigation_awx_inventory: Linux fleet
mitigation_awx_credentials:
  - Linux fleet
# A repository that holds this collection and your policy.
mitigation_awx_scm_url: https://github.com/specfleet/mitigations.git
mitigation_awx_scm_branch: main
# The name in AWX of an execution environment, such as one built from install/. Empty is AWX's default one.
mitigation_awx_execution_environment: ""
# The names of notification templates, which exist already, to tell when a workflow fails.
mitigation_awx_notifications: []
# For every job: variables that no survey asks for, such as {mitigation_reboot_timeout: 1800}.
mitigation_awx_variables: {}
# A ready policy's name, or a path in that repository.
mitigation_awx_policy: kernel-defaults
mitigation_awx_audit_slices: 4
# A job's container is thrown away. Name an inventory host, and a folder on it, to keep the report's files.
mitigation_awx_deliver_host: ""
mitigation_awx_deliver_dir: ""
# When a rollout in windows may reboot hosts.
mitigation_awx_default_windows: 22:00-04:00 UTC
# The quarterly experiment reboots the hosts of this pattern, so its schedule starts switched off.
mitigation_awx_experiment_hosts: mitigation_experiment
mitigation_awx_experiment_enabled: false
