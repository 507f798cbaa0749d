# SPDX-License-Identifier: GPL-3.0-or-later
---
controller_schedules:
  - name: Mitigations - nightly audit
    description: Every night at 02:00 UTC.
    organization: "{{ mitigation_awx_organization }}"
    unified_job_template: Mitigations - audit and report
    rrule: DTSTART:20260101T020000Z RRULE:FREQ=DAILY;INTERVAL=1
    enabled: true

  - name: Mitigations - quarterly experiment
    description: The first Saturday of each quarter at 04:00 UTC.
    organization: "{{ mitigation_awx_organization }}"
    unified_job_template: Mitigations - experiment
    rrule: DTSTART:20260103T040000Z RRULE:FREQ=MONTHLY;INTERVAL=3;BYDAY=SA;BYSETPOS=1
    enabled: "{{ mitigation_awx_experiment_enabled }}"
    # The experiment boots with mitigations=off, so the policy needs an exception for these hosts: see docs/policy.md.
    extra_data:
      mitigation_hosts: "{{ mitigation_awx_experiment_hosts }}"
      mitigation_reboot_ok: "true"
      mitigation_sample: 3
