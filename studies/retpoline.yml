# SPDX-License-Identifier: GPL-3.0-or-later
---
name: retpoline
description: >-
  Retpolines against the CPU's own protection for Spectre v2 (IBRS or Enhanced IBRS, where it has them) and against no
  protection, with hardware counters for branch misses.
requires:
  - fact: architecture
    is: x86
    otherwise: Retpolines exist on x86 only.
  - fact: vulnerabilities.spectre_v2.state
    is_not: not_affected
    otherwise: This CPU is not affected by Spectre v2.
profiles:
  retpoline: spectre_v2=retpoline
  ibrs:
    parameters: spectre_v2=ibrs
    requires:
      - fact: cpu.flags
        lacks: ibrs_enhanced
        otherwise: This CPU has Enhanced IBRS, which replaces IBRS.
  eibrs: spectre_v2=eibrs
  spectre_v2_off: spectre_v2=off
workloads:
  - name: nginx
    connections: [10, 100, 1000]
  - redis
  - syscall
counters: true
