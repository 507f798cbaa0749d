---
minor_changes:
  - >-
    With ``mitigation_boot_method=kexec``, trials skip the firmware and the boot loader. That also measures hosts whose
    loader has no one-shot boot or is not supported, such as ostree and unified kernel images. The plan offers it where
    it is the only way.
  - >-
    With the same setting, enforcement and rollback try a change by kexec on a host whose loader has no one-shot boot.
