---
minor_changes:
  - >-
    ``mitigation_hooks`` chooses ready hooks for Kubernetes, HAProxy and Alertmanager. Your own task files run beside them.
  - The module ``haproxy_server`` reads and sets the state of a server in HAProxy.
  - >-
    The module ``drain_notes`` keeps on a drained host what its undrain hook must know, and the health hook gets the
    boot's id as ``mitigation_boot.id``.
