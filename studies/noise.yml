# SPDX-License-Identifier: GPL-3.0-or-later
---
name: noise
description: >-
  The same profile twice. Every difference is noise, so the intervals show the smallest change that this fleet and this
  number of boots can resolve.
profiles:
  current: ""
  again: ""
workloads:
  - syscall
  - context_switch
  - page_fault
  - process_creation
  - compute
