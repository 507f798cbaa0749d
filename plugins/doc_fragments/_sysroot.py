# SPDX-License-Identifier: GPL-3.0-or-later
"""The option of every module that can work on a file tree."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  sysroot:
    description:
      - The folder on the host that stands for V(/), such as an unpacked sosreport or a system mounted into a container.
      - Symbolic links are followed within it, and its programs are never run.
    type: path
    default: /
"""
