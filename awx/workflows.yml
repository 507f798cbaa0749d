# SPDX-License-Identifier: GPL-3.0-or-later
---
# A workflow's survey answers, and each node's artifacts, reach all later nodes as extra variables.
# AWX takes a failed node with a node after it for handled, so the report, which follows failed jobs too, fails for them.
controller_workflows:
  - name: Mitigations - audit and report
    description: Audit the fleet in slices, then merge them into one report.
    <<: &shared
      organization: "{{ mitigation_awx_organization }}"
      notification_templates_error: "{{ mitigation_awx_notifications }}"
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
    <<: *shared
    survey_enabled: true
    survey_spec:
      name: Enforce
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.ticket }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.canaries }}"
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
        # Consent is given here alone. In a workflow's survey it would reach every node, and its default outrank this.
        <<: &approved
          unified_job_template: Mitigations - enforce
          extra_data:
            mitigation_reboot_ok: "true"
        always_nodes: [report]
      - identifier: report
        unified_job_template: Mitigations - report

  # Each wait gives the window after it its deadline. One that finds nothing left to do, or a failed change, fails.
  - name: Mitigations - roll out in windows
    description: Preview the changes, wait for one approval, make them in up to five change windows, and report.
    <<: *shared
    survey_enabled: true
    survey_spec:
      name: Roll out
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.ticket }}"
        - "{{ mitigation_awx_questions.windows }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.canaries }}"
        - "{{ mitigation_awx_questions.soak_seconds }}"
        - "{{ mitigation_awx_questions.release_hold }}"
    simplified_workflow_nodes:
      - identifier: preview
        unified_job_template: Mitigations - preview
        success_nodes: [approval]
      - identifier: approval
        approval_node:
          name: Approve the previewed changes for all windows
          description: The preview's output shows each host's change, and how long the rollout takes.
          timeout: 604800
        success_nodes: [wait-1]
      - identifier: wait-1
        unified_job_template: Mitigations - wait for a window
        success_nodes: [window-1]
        failure_nodes: [report]
      - identifier: window-1
        <<: *approved
        always_nodes: [wait-2]
      - identifier: wait-2
        unified_job_template: Mitigations - wait for a window
        success_nodes: [window-2]
        failure_nodes: [report]
      - identifier: window-2
        <<: *approved
        always_nodes: [wait-3]
      - identifier: wait-3
        unified_job_template: Mitigations - wait for a window
        success_nodes: [window-3]
        failure_nodes: [report]
      - identifier: window-3
        <<: *approved
        always_nodes: [wait-4]
      - identifier: wait-4
        unified_job_template: Mitigations - wait for a window
        success_nodes: [window-4]
        failure_nodes: [report]
      - identifier: window-4
        <<: *approved
        always_nodes: [wait-5]
      - identifier: wait-5
        unified_job_template: Mitigations - wait for a window
        success_nodes: [window-5]
        failure_nodes: [report]
      - identifier: window-5
        <<: *approved
        always_nodes: [report]
      - identifier: report
        unified_job_template: Mitigations - report
