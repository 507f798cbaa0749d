# SPDX-License-Identifier: GPL-3.0-or-later
# Alert rules for metrics.prom, written for a nightly audit. List this file under rule_files.
---
groups:
  - name: specfleet.mitigations
    rules:
      - alert: MitigationAuditMissing
        expr: absent(specfleet_mitigations_run_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No audit's metrics reach Prometheus, so none of the other alerts can fire.
      - alert: MitigationAuditStale
        expr: >-
          time() - (specfleet_mitigations_oldest_facts_timestamp_seconds or specfleet_mitigations_run_timestamp_seconds)
          > 2 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: The report rests on facts that are more than two days old.
      - alert: MitigationHostUnread
        expr: specfleet_mitigations_host_read == 0
        labels: {severity: warning}
        annotations:
          summary: "The last run could not read {{ $labels.host }}, so its state is unknown."
      - alert: MitigationHostLeftBehind
        expr: specfleet_mitigations_left_hosts > 0 or specfleet_mitigations_unrestored_hosts > 0
        labels: {severity: critical}
        annotations:
          summary: A run has left hosts locked, drained or off their default boot. Run mitigation_restore.
      - alert: MitigationPolicyFailing
        expr: specfleet_mitigations_host_policy_failing == 1 unless specfleet_mitigations_host_read == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} breaks the policy, or could not be judged by it."
      - alert: MitigationCveExposed
        expr: specfleet_mitigations_host_cve{answer="exposed"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} is exposed to {{ $labels.cve }}."
      - alert: MitigationCveUnknown
        expr: specfleet_mitigations_cve_hosts{answer="unknown"} > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} hosts may be exposed to {{ $labels.cve }}."
      - alert: MitigationMicrocodeLacksFixes
        expr: specfleet_mitigations_host_microcode_missing_fixes > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.host }} runs microcode that lacks {{ $value }} known fixes."
      - alert: MitigationMicrocodeNotLoaded
        expr: specfleet_mitigations_host_microcode_outdated == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.host }} has newer microcode on disk than it runs."
