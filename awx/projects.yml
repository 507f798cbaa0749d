# SPDX-License-Identifier: GPL-3.0-or-later
---
controller_projects:
  - name: Mitigations
    description: Audit, measure and enforce CPU-vulnerability mitigations
    organization: "{{ mitigation_awx_organization }}"
    scm_type: git
    scm_url: "{{ mitigation_awx_scm_url }}"
    scm_branch: "{{ mitigation_awx_scm_branch }}"
    default_environment: "{{ mitigation_awx_execution_environment }}"
    scm_clean: true
    scm_update_on_launch: true
    # A template can only name a playbook that the project has fetched.
    wait: true
