# SPDX-License-Identifier: GPL-3.0-or-later
---
name: nx_huge_pages
description: >-
  What guests pay when KVM splits their executable huge pages against iTLB multihit, switched on their host within one
  boot. The workloads must run in a guest, so name them in mitigation_workloads, with run_on.
profiles:
  split:
    run_time: {nx_huge_pages: "on"}
  whole:
    run_time: {nx_huge_pages: "off"}
