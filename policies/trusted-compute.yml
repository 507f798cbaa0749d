# SPDX-License-Identifier: GPL-3.0-or-later
---
name: Trusted single-tenant compute
description: >-
  For hosts that run one tenant's trusted code and no guests. The kernel stays protected against Meltdown and Spectre,
  and SMT may stay on. Other mitigations may be switched off one by one once their cost is measured, never all at once.
rules:
  - name: the kernel stays protected
    forbid:
      - mitigations=off
      - mitigations=no_user_kernel
      - dis_ucode_ldr
    require:
      meltdown: mitigated
      spectre_v1: mitigated
      spectre_v2: partial
