---
release_summary: >-
  Measures on live traffic and with no reboot, reaches hosts on RAID, LVM and Proxmox, rolls a change across a fleet by
  failure domain, and judges flaws that the kernel does not report. Policies are judged more strictly, so read the
  breaking changes and audit before you enforce.
