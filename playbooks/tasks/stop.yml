# SPDX-License-Identifier: GPL-3.0-or-later
---
- name: Leave the remaining hosts alone, since none of them may start
  ansible.builtin.meta: end_play
