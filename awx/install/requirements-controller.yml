# SPDX-License-Identifier: GPL-3.0-or-later
# What loads awx/ into Automation Controller. ansible.controller and ansible.platform come from Automation Hub.
---
collections:
  - name: ansible.controller
    version: ">=4.6.0"
  - name: ansible.platform
    version: ">=2.5.0"
  - name: infra.aap_configuration
    version: ">=3.2.0,<4.0.0"
