---
minor_changes:
  - The audit judges flaws that have no status file - Zenbleed, Reptar, Branch Privilege Injection, DIV0, FPDSS, Spectre v3a
    and EntrySign. Policies require them by name, and ``all`` does not include them.
  - mitigation_facts - the new fact ``microcode.missing_fixes`` lists the known fixes that the running revision lacks, and
    ``cpu.bugs`` is the kernel's list of the CPU's bugs.
  - A catalogue takes a vendor's advisory under ``advisories``, and ``mitigation_report`` answers ``mitigation_cve`` from
    stored records.
  - "``mitigation_cve`` takes several CVEs. ``report.json`` has them all in ``cves``, and the first in ``cve``."
  - Findings come in the order of action, and ``actions`` groups them by remedy.
  - Every report comes with ``hosts.csv`` and ``inventory.yml``, and ``metrics.prom`` has series for each host.
  - A policy's rule can have ``ids``, which findings and JUnit show. A warning says where a rule's parameter weakens a host.
  - "``mitigation_draft_policy=true`` writes ``draft-policy.yml``, which holds each kind of host to what it has today."
  - The ready policies ``stig``, ``anssi`` and ``kspp``, and the study ``compliance``, which measures what a policy costs.
  - Alert rules for Prometheus are in ``prometheus/alerts.yml``.
