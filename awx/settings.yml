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
# A ready policy's name, or a path in that repository.
mitigation_awx_policy: kernel-defaults
mitigation_awx_audit_slices: 4
# A job's container is thrown away. Name an inventory host, and a folder on it, to keep the report's files.
mitigation_awx_deliver_host: ""
mitigation_awx_deliver_dir: ""
# The quarterly experiment reboots the hosts of this pattern, so its schedule starts switched off.
mitigation_awx_experiment_hosts: mitigation_experiment
mitigation_awx_experiment_enabled: false
