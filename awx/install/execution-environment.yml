# SPDX-License-Identifier: GPL-3.0-or-later
# For ansible-builder. The collection itself comes with the project, so the image has only what it needs to run.
---
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    # The last that can manage hosts with Python 3.6, such as those of RHEL 8.
    package_pip: ansible-core>=2.16,<2.17
  ansible_runner:
    package_pip: ansible-runner
  python: ../../meta/ee-requirements.txt
  system:
    - openssh-clients
    - sshpass
    - tzdata
