# SPDX-License-Identifier: GPL-3.0-or-later
---
name: store_bypass
description: >-
  What a process pays to be protected against Speculative Store Bypass, as sandboxes and some containers are. Only the
  workload's own processes are switched, so this needs no reboot and no root. It slows user code, so there is no control.
profiles:
  unprotected:
    run_time: {store_bypass: "off"}
  protected:
    run_time: {store_bypass: "on"}
workloads:
  - interpreter
  - syscall
  - redis
