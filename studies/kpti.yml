# SPDX-License-Identifier: GPL-3.0-or-later
---
name: kpti
description: >-
  Page table isolation on against off, on one kernel. It costs at every entry to the kernel, so the compute workload is
  a control that should not move.
requires:
  - fact: architecture
    is: x86
    otherwise: The pti parameter exists on x86 only. On arm64, copy this study and use kpti=1 and kpti=0.
profiles:
  pti_on: pti=on
  pti_off: pti=off
workloads:
  - syscall
  - pipe
  - signal
  - compile
  - bonnie
  - compute
