# SPDX-License-Identifier: GPL-3.0-or-later
---
name: smt_run_time
description: The study smt without its reboots. Sibling threads go offline and come back within one boot.
requires:
  - fact: smt.active
    is: true
    otherwise: SMT is not active on this host, so there is nothing to switch off.
profiles:
  current:
    run_time: {smt: "on"}
  nosmt:
    run_time: {smt: "off"}
workloads:
  - sysbench
  - compile
  - nginx
  - redis
  - context_switch
