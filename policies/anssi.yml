# SPDX-License-Identifier: GPL-3.0-or-later
# The names and CCE ids (RHEL 8, 9 and 10) are those of ComplianceAsCode/content, August 2026.
---
name: ANSSI BP-028 R8, on CPU mitigations
description: >-
  The CPU mitigations among the parameters of recommendation R8 of ANSSI BP-028 version 2.0, judged in the running kernel
  as well as in the boot files. They exist on x86 only. It turns SMT off on Intel CPUs with L1TF or MDS.
rules:
  # ANSSI allows l1tf=off on a host without untrusted guests. For that, add an exception.
  - name: grub2_l1tf_argument
    ids: [ANSSI-BP-028-R8, CCE-88123-5, CCE-89123-4, CCE-86521-2]
    where: &x86 "architecture == 'x86'"
    parameters: l1tf=full,force
  - name: grub2_pti_argument
    ids: [ANSSI-BP-028-R8, CCE-82194-2, CCE-83843-3, CCE-88971-7]
    where: *x86
    parameters: pti=on
  - name: grub2_spec_store_bypass_disable_argument
    ids: [ANSSI-BP-028-R8, CCE-89234-9, CCE-90234-6, CCE-89300-8]
    where: *x86
    parameters: spec_store_bypass_disable=seccomp
  # On Skylake-class CPUs since Linux 6.18 this opens Retbleed. The audit names those hosts.
  - name: grub2_spectre_v2_argument
    ids: [ANSSI-BP-028-R8, CCE-89345-3, CCE-90345-0, CCE-90401-1]
    where: *x86
    parameters: spectre_v2=on
  - name: grub2_mds_argument
    ids: [ANSSI-BP-028-R8, CCE-89456-8, CCE-90456-5, CCE-88327-2]
    where: *x86
    parameters: mds=full,nosmt
