minor_changes:
  - >-
    mitigation_ab - ``mitigation_design=crossover`` measures two profiles on live traffic. It adds ``mitigation_serve_ok``,
    ``mitigation_period_seconds`` and ``mitigation_warm_up_seconds``.
