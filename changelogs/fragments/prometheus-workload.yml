---
minor_changes:
  - >-
    The workload ``prometheus`` takes a crossover's figures from the Prometheus that already watches the hosts: CPU
    seconds per request, a latency percentile, or queries of your own. See ``docs/prometheus-workload.md``.
