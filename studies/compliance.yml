# SPDX-License-Identifier: GPL-3.0-or-later
---
name: compliance
description: >-
  What the policy in mitigation_policy costs: each host's own kernel command line against the one that enforcement would
  give it.
profiles:
  current: ""
  compliant: ""
from_policy: compliant
workloads:
  - syscall
  - pipe
  - redis
  - nginx
  - compute
