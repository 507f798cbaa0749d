# SPDX-License-Identifier: GPL-3.0-or-later
---
version: 1
dependencies:
  python: meta/ee-requirements.txt
