# SPDX-License-Identifier: GPL-3.0-or-later
---
name: retbleed
description: >-
  The default Retbleed mitigation against call depth tracking (stuffing), against none, and against no mitigations at
  all, on workloads that enter the kernel often.
requires:
  - fact: architecture
    is: x86
    otherwise: Retbleed concerns x86 only.
  - fact: vulnerabilities.retbleed.text
    lacks: Not affected
    otherwise: This CPU is not affected by Retbleed.
  - fact: vulnerabilities.retbleed.state
    is_not: unreported
    otherwise: This kernel does not know Retbleed. Update the kernel.
profiles:
  current: ""
  stuff:
    parameters: retbleed=stuff
    requires:
      - fact: cpu.vendor
        is: GenuineIntel
        otherwise: Stuffing protects Intel CPUs only.
  retbleed_off:
    parameters: retbleed=off
    requires:
      - fact: vulnerabilities.retbleed.text
        lacks: Enhanced IBRS
        otherwise: Enhanced IBRS stays on for Spectre v2, so retbleed=off would change only the status's wording.
      - fact: vulnerabilities.retbleed.text
        lacks: Vulnerable
        otherwise: No Retbleed mitigation is running on this host, so retbleed=off would change nothing.
  unmitigated: mitigations=off
workloads:
  - postmark
  - sockperf
  - java
  - stress_ng
  - context_switch
