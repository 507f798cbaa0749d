---
breaking_changes:
  - >-
    Capacity figures, budget breaches and recommendations come from applications only, and a budget fails if no
    application was measured, or if one gave no cost on some cohort. Add an application, such as ``redis`` or your own
    command, to ``mitigation_workloads``.
  - >-
    A baseline is compared only where profiles, options, tool versions and repetitions are equal. A ``report.json`` of
    1.0.0 does not hold these, so give its run's folder, or leave the file beside its ``records``.
  - >-
    Cohorts on the same hardware with different settings are named by their inventory groups, not ``(variant N)``.
    Update queries that select by the ``cohort`` label.
minor_changes:
  - >-
    New gauges ``unread_hosts``, ``oldest_facts_timestamp_seconds``, ``policy_unjudged_hosts`` and
    ``policy_boot_unread_hosts``.
  - >-
    The report for 500 hosts or more is built on up to four of the controller's CPUs.
bugfixes:
  - >-
    A report that cannot be written whole, as on a full disk, no longer leaves a mix of new and earlier files.
  - >-
    A host that the newest run could not read no longer passes on the facts of an earlier run.
  - >-
    No rule is recommended from confounded figures, for a profile that slows or breaks a workload, or for a lead over
    a safer profile that may be noise. The recommendation knows the parameters of your own catalogue.
  - >-
    A time or latency is reported as lower or higher by its own change, and the page rounds a host's figures once.
