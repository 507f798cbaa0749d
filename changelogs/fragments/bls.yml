---
bugfixes:
  - >-
    The default entry is found rightly where ``blscfg`` is GRUB 2.14's own and not Red Hat's. That one sorts entries in
    another way, and takes an id that starts with a digit for a position.
