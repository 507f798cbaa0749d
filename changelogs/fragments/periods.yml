---
minor_changes:
  - >-
    Imported CSV takes the columns ``period`` and ``traffic``. Rows of one period were measured at the same time, and the
    estimate takes out what the hosts shared in it. There is no verdict where the period or unequal load may be the cause.
  - report.json has each cohort's ``design``, and a crossover's ``periods`` with each side's share of the traffic.
  - The report for a large fleet is built faster and in less memory, and an audit takes less CPU time for each host.
  - samples.csv has the columns ``measured_by``, ``period`` and ``traffic``.
