# SPDX-License-Identifier: GPL-3.0-or-later
---
name: gds
description: >-
  The cost of the microcode mitigation for Gather Data Sampling (Downfall). It slows vector gather instructions and
  nothing else, so the other workloads should not move.
profiles:
  current: ""
  gds_off:
    parameters: gather_data_sampling=off
    requires:
      - fact: vulnerabilities.gather_data_sampling.text
        lacks: AVX disabled
        otherwise: This host lacks the microcode and has AVX disabled instead, so there is no microcode cost to measure.
      - fact: vulnerabilities.gather_data_sampling.text
        lacks: Vulnerable
        otherwise: The mitigation is already off on this host.
workloads:
  - gather
  - compute
  - openssl
  - redis
  - nginx
