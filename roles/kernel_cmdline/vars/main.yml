# SPDX-License-Identifier: GPL-3.0-or-later
---
__kernel_cmdline_boot_id: /proc/sys/kernel/random/boot_id
