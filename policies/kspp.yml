# SPDX-License-Identifier: GPL-3.0-or-later
# As kernel-hardening-checker tests them in June 2026. Its checks have no ids, so these are whom it cites, and the option.
---
name: KSPP settings on CPU mitigations
description: >-
  The Kernel Self Protection Project's kernel parameters for CPU mitigations on x86 and arm64, judged in the running
  kernel as well as in the boot files. It turns SMT off on every host.
rules:
  - name: mitigations
    ids: kspp/mitigations
    where: &x86 "architecture == 'x86'"
    parameters: mitigations=auto,nosmt
  - name: pti
    ids: kspp/pti
    where: *x86
    parameters: pti=on
  - name: nosmt
    ids: kspp/nosmt
    where: "architecture == 'x86' || architecture == 'arm64'"
    parameters: nosmt
  # A kernel that is built with TSX off needs no parameter, and then shows no rtm.
  - name: tsx
    ids: defconfig/tsx
    where: "architecture == 'x86' && contains(cpu.flags, 'rtm')"
    parameters: tsx=off
  - name: nothing switched off on x86
    ids: defconfig/x86
    where: *x86
    forbid:
      - nospectre_v1
      - spectre_v2=off
      - spectre_v2_user=off
      - spectre_bhi=off
      - spec_store_bypass_disable=off
      - l1tf=off
      - mds=off
      - tsx_async_abort=off
      - srbds=off
      - mmio_stale_data=off
      - retbleed=off
      - spec_rstack_overflow=off
      - gather_data_sampling=off
      - reg_file_data_sampling=off
      - tsa=off
      - indirect_target_selection=off
      - vmscape=off
      - tsx=on
      - tsx=auto
      - dis_ucode_ldr
      - setcpuid
      - clearcpuid
  - name: nothing switched off on arm64
    ids: defconfig/arm64
    where: "architecture == 'arm64'"
    forbid:
      - mitigations=off
      - nospectre_v2
      - nospectre_bhb
      - kpti=0
      - ssbd=force-off
