---
major_changes:
  - >-
    mitigation_ab - ``mitigation_design=crossover`` measures two profiles on live traffic. The workload ``prometheus``
    takes the figures from the Prometheus that already watches the hosts. It needs the consent ``mitigation_serve_ok``,
    and is timed by ``mitigation_period_seconds`` and ``mitigation_warm_up_seconds``. See ``docs/live-traffic.md``.
