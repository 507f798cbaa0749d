# SPDX-License-Identifier: GPL-3.0-or-later
---
name: smt
description: >-
  With and without sibling threads, which several flaws need switched off to be closed completely. Thread counts stay
  as they are with SMT on, so both profiles are given the same work.
requires:
  - fact: smt.active
    is: true
    otherwise: SMT is not active on this host, so there is nothing to switch off.
profiles:
  current: ""
  nosmt: nosmt
workloads:
  - sysbench
  - compile
  - nginx
  - redis
  - context_switch
