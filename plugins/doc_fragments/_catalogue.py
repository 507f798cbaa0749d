# SPDX-License-Identifier: GPL-3.0-or-later
"""The option of every module that knows vulnerabilities or parameters."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  catalogue:
    description:
      - Your own additions to the built-in catalogue, for a flaw or a parameter that is newer than this collection.
      - A mapping with the keys C(vulnerabilities) and C(parameters), as C(docs/parameters.md) describes.
    type: dict
"""
