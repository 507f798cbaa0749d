# SPDX-License-Identifier: GPL-3.0-or-later
# The ids are those of ComplianceAsCode/content, August 2026: RHEL 8 V2R8, RHEL 9 V2R9, RHEL 10 V1R2, Oracle Linux 8 and 9.
---
name: STIG rules on CPU mitigations
description: >-
  The rules of DISA's STIGs for Red Hat and Oracle Linux that set a CPU mitigation, judged in the running kernel as well
  as in the boot files. It is not the whole of a STIG.
rules:
  - name: grub2_pti_argument
    ids:
      - RHEL-08-040004
      - RHEL-09-212050
      - RHEL-10-701020
      - OL08-00-040004
      - OL09-00-002391
      - CCE-82194-2
      - CCE-83843-3
      - CCE-88971-7
    where: "architecture == 'x86'"
    parameters: pti=on
  # Only Oracle Linux 8's STIG has this rule. On Linux 6.7 to 6.16, the one above does nothing without it.
  - name: grub2_mitigation_argument
    ids: OL08-00-010424
    forbid: mitigations=off
