# SPDX-License-Identifier: GPL-3.0-or-later
# What loads awx/ into AWX. From 3.2.0, infra.aap_configuration works only with Automation Controller.
---
collections:
  - name: awx.awx
    version: 24.6.1
  - name: infra.aap_configuration
    version: 3.0.0
