---
minor_changes:
  - >-
    UEFI hosts with GRUB and ``/boot`` on software RAID, in LVM, or on btrfs or ZFS can be measured, and a change is tried
    on them before it is written. Their one-shot boot is a flag on the ESP, which may be mirrored. Nothing has to be set.
