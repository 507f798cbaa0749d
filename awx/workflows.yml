# SPDX-License-Identifier: GPL-3.0-or-later
---
# A workflow's survey answers, and each node's artifacts, reach all later nodes as extra variables.
# The report follows failed jobs too. That counts as handling the failure, so put alerts on the job templates.
controller_workflows:
  - name: Mitigations - audit and report
    description: Audit the fleet in slices, then merge them into one report.
    organization: "{{ mitigation_awx_organization }}"
    survey_enabled: true
    survey_spec:
      name: Audit
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.cve }}"
    simplified_workflow_nodes:
      - identifier: audit
        unified_job_template: Mitigations - sliced audit
        always_nodes: [report]
      - identifier: report
        unified_job_template: Mitigations - report

  # The preview publishes mitigation_preview_digest, and enforcement refuses whatever differs from it.
  - name: Mitigations - approve and enforce
    description: Preview the changes, wait for approval, make exactly those changes, and report.
    organization: "{{ mitigation_awx_organization }}"
    survey_enabled: true
    survey_spec:
      name: Enforce
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.ticket }}"
        - "{{ mitigation_awx_questions.reboot_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.soak_seconds }}"
        - "{{ mitigation_awx_questions.deadline }}"
        - "{{ mitigation_awx_questions.release_hold }}"
    simplified_workflow_nodes:
      - identifier: preview
        unified_job_template: Mitigations - preview
        success_nodes: [approval]
      - identifier: approval
        approval_node:
          name: Approve the previewed changes
          description: The preview's output shows each host's change, and whether it reboots.
          timeout: 86400
        success_nodes: [enforce]
      - identifier: enforce
        unified_job_template: Mitigations - enforce
        always_nodes: [report]
      - identifier: report
        unified_job_template: Mitigations - report
