# SPDX-License-Identifier: GPL-3.0-or-later
---
name: indirect_branch
description: >-
  What a process pays to be protected from others against Spectre v2: IBPB when the CPU switches to it, and STIBP while
  it runs. Only the workload's own processes are switched, so this needs no reboot and no root.
profiles:
  unprotected:
    run_time: {indirect_branch: "off"}
  protected:
    run_time: {indirect_branch: "on"}
workloads:
  - context_switch
  - interpreter
  - redis
