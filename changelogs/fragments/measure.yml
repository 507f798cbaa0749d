---
breaking_changes:
  - >-
    An experiment now runs each workload once before a host's first reboot, and leaves out those that fail. If yours works
    only after a reboot, as when the drain hook stops its service, set ``mitigation_dry_run=false``.
minor_changes:
  - >-
    The plan checks the syntax, the folder and the first program of your own command, and its estimate follows each
    profile's ``expected_seconds``. A host on which only controls can run is not rebooted.
  - Every format of the report gives the absolute figures beside each change, and ``metrics.prom`` has ``workload_value``.
  - The module ``benchmark`` has the options ``dry_run`` and ``protections``.
