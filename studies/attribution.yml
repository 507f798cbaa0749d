# SPDX-License-Identifier: GPL-3.0-or-later
---
name: attribution
description: >-
  What each of a host's active mitigations costs. They are switched off one mechanism at a time, down to
  mitigations=off. A step's cost depends on the steps before it.
ladder: true
profiles:
  current: ""
workloads:
  - syscall
  - context_switch
  - page_fault
  - process_creation
  - compute
