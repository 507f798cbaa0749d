# SPDX-License-Identifier: GPL-3.0-or-later
---
mitigation_verify_sysroot: "{{ mitigation_sysroot | default('/', true) }}"
mitigation_verify_catalogue: {}
mitigation_verify_fail: true
