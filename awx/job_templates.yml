# SPDX-License-Identifier: GPL-3.0-or-later
---
controller_templates:
  - name: Mitigations - audit
    description: Read every host and judge it by the policy. Changes nothing.
    <<: &shared
      <<: &place
        organization: "{{ mitigation_awx_organization }}"
        project: Mitigations
        inventory: "{{ mitigation_awx_inventory }}"
        credentials: "{{ mitigation_awx_credentials }}"
      extra_vars: "{{ mitigation_awx_variables }}"
      forks: 50
    playbook: playbooks/mitigation_audit.yml
    job_type: run
    become_enabled: true
    survey_enabled: true
    survey_spec:
      name: Audit
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.cve }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - sliced audit
    description: The audit in slices, for the workflow that merges their reports.
    <<: *place
    forks: 50
    playbook: playbooks/mitigation_audit.yml
    job_type: run
    become_enabled: true
    job_slice_count: "{{ mitigation_awx_audit_slices }}"
    # A slice may not have the delivery host. The report after the slices delivers.
    extra_vars: "{{ dict(mitigation_awx_variables, mitigation_deliver_host='', mitigation_deliver_dir='') }}"
    survey_enabled: true
    survey_spec:
      name: Sliced audit
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.cve }}"

  - name: Mitigations - measure
    description: Measure the hosts as they are, with no reboot. Without consent to the load it only prints the plan.
    <<: *shared
    playbook: playbooks/mitigation_measure.yml
    job_type: run
    survey_enabled: true
    survey_spec:
      name: Measure
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.workloads }}"
        - "{{ mitigation_awx_questions.sample }}"
        - "{{ mitigation_awx_questions.load_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.deadline }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - experiment
    description: Measure what mitigations cost. Without consent to reboot it only prints the plan.
    <<: *shared
    playbook: playbooks/mitigation_ab.yml
    job_type: run
    become_enabled: true
    survey_enabled: true
    survey_spec:
      name: Experiment
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.study }}"
        - "{{ mitigation_awx_questions.profiles }}"
        - "{{ mitigation_awx_questions.workloads }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.sample }}"
        - "{{ mitigation_awx_questions.resume }}"
        - "{{ mitigation_awx_questions.reboot_ok }}"
        - "{{ mitigation_awx_questions.load_ok }}"
        - "{{ mitigation_awx_questions.serve_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.deadline }}"
        - "{{ mitigation_awx_questions.allow_slices }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - preview
    description: Show what enforcement would change, and its digest.
    <<: *shared
    playbook: playbooks/mitigation_enforce.yml
    job_type: check
    become_enabled: true
    diff_mode: true
    survey_enabled: true
    survey_spec:
      name: Preview
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.canaries }}"
        - "{{ mitigation_awx_questions.release_hold }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - enforce
    description: Bring hosts to the policy, canaries first. Without consent to reboot it only previews.
    <<: *shared
    playbook: playbooks/mitigation_enforce.yml
    job_type: run
    become_enabled: true
    diff_mode: true
    survey_enabled: true
    survey_spec:
      name: Enforce
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.policy }}"
        - "{{ mitigation_awx_questions.ticket }}"
        - "{{ mitigation_awx_questions.digest }}"
        - "{{ mitigation_awx_questions.reboot_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.canaries }}"
        - "{{ mitigation_awx_questions.soak_seconds }}"
        - "{{ mitigation_awx_questions.deadline }}"
        - "{{ mitigation_awx_questions.release_hold }}"
        - "{{ mitigation_awx_questions.allow_slices }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - rollback
    description: Undo the last enforcement, and hold the hosts against the next.
    <<: *shared
    playbook: playbooks/mitigation_rollback.yml
    job_type: run
    become_enabled: true
    diff_mode: true
    survey_enabled: true
    survey_spec:
      name: Rollback
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.ticket }}"
        - "{{ mitigation_awx_questions.reboot_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.deadline }}"
        - "{{ mitigation_awx_questions.allow_slices }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"

  - name: Mitigations - restore
    description: Remove whatever an interrupted run left.
    <<: *shared
    playbook: playbooks/mitigation_restore.yml
    job_type: run
    become_enabled: true
    survey_enabled: true
    survey_spec:
      name: Restore
      description: ""
      spec:
        - "{{ mitigation_awx_questions.hosts }}"
        - "{{ mitigation_awx_questions.reboot_ok }}"
        - "{{ mitigation_awx_questions.serial }}"
        - "{{ mitigation_awx_questions.resume }}"
        - "{{ mitigation_awx_questions.allow_slices }}"

  - name: Mitigations - wait for a window
    description: A step of the rollout in windows. It fails when there is to be no further window.
    <<: *place
    playbook: playbooks/awx_wait.yml
    job_type: run
    forks: 1
    extra_vars: "{{ mitigation_awx_variables }}"
    allow_simultaneous: true

  - name: Mitigations - report
    description: Merge results into one report. In a workflow it fails if an earlier job did.
    <<: *place
    playbook: playbooks/mitigation_report.yml
    job_type: run
    forks: 1
    extra_vars: "{{ mitigation_awx_variables }}"
    allow_simultaneous: true
    survey_enabled: true
    survey_spec:
      name: Report
      description: ""
      spec:
        - "{{ mitigation_awx_questions.inputs }}"
        - "{{ mitigation_awx_questions.deliver_host }}"
        - "{{ mitigation_awx_questions.deliver_dir }}"
