---
minor_changes:
  - >-
    Proxmox hosts that use ``proxmox-boot-tool`` are read, changed and rolled back on every ESP, as the boot stacks
    ``proxmox-systemd-boot`` and ``proxmox-grub``.
  - >-
    The audit gives each host a ``readiness``: how it can be tried and changed, or what stands in the way. It heeds
    ``mitigation_waive``.
