---
minor_changes:
  - >-
    Imported CSV takes the columns ``period`` and ``traffic``. Rows of one period were measured at the same time, and the
    estimate takes out what the hosts shared in it. There is no verdict where the period or unequal load may be the cause.
  - report.json has each cohort's ``design``, and a crossover's ``periods`` with each side's share of the traffic.
  - The report for a large fleet is built in little more than half the time, and in less memory.
  - An audit takes about a fifth less CPU time for each host.
bugfixes:
  - samples.csv has the column ``measured_by``, so that periods within one boot are not imported back as boots.
