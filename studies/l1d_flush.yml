# SPDX-License-Identifier: GPL-3.0-or-later
---
name: l1d_flush
description: >-
  What guests pay for KVM's flush of the L1 data cache against L1TF, switched on their host within one boot. The workloads
  must run in a guest, so name them in mitigation_workloads, with run_on.
profiles:
  conditional:
    run_time: {l1d_flush: cond}
  always:
    run_time: {l1d_flush: always}
  never:
    run_time: {l1d_flush: never}
