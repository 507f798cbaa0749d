# SPDX-License-Identifier: GPL-3.0-or-later
---
argument_specs:
  main:
    short_description: Check that kernel parameters took effect
    version_added: 1.0.0
    description:
      - Judges each parameter by the state that the running kernel reports, and shows the reason.
      - Changes nothing and needs no root. The judgements are left in C(mitigation_verify_result.checks).
    author:
      - specfleet.mitigations maintainers (@specfleet)
    options:
      mitigation_verify_parameters:
        description: The parameters to check, as a list, one string, or a mapping of names to values.
        type: raw
        required: true
      mitigation_verify_fail:
        description: Whether a missing, ineffective or invalid parameter fails the host.
        type: bool
        default: true
      mitigation_verify_sysroot:
        description: The file tree on the host to judge. The default is C(mitigation_sysroot), or else V(/).
        type: path
      mitigation_verify_catalogue:
        description: Your own additions to the catalogue of vulnerabilities and parameters.
        type: dict
        default: {}
