---
breaking_changes:
  - >-
    An experiment now runs each workload once before a host's first reboot, and leaves out those that fail. If yours works
    only after a reboot, as when the drain hook stops its service, set ``mitigation_dry_run=false``.
major_changes:
  - >-
    The playbook ``mitigation_measure`` runs workloads on hosts as they are, with no reboot. With ``mitigation_baseline`` it
    says what a microcode or kernel update cost, with the unchanged hosts as controls.
  - >-
    The studies ``store_bypass``, ``indirect_branch``, ``smt_run_time``, ``l1d_flush`` and ``nx_huge_pages`` switch within one
    boot. The first two need no root, and on other hosts than the controller they need ``mitigation_load_ok``.
minor_changes:
  - The workload ``interpreter`` is a loop of Python bytecode, which shows the cost of protection against store bypass.
  - In a clone, ``make measure`` gives a real figure for the machine's own CPU.
  - >-
    The plan checks the syntax, the folder and the first program of your own command, and its estimate follows each
    profile's ``expected_seconds``. A host on which only controls can run is not rebooted.
  - Every format of the report gives the absolute figures beside each change, and ``metrics.prom`` has ``workload_value``.
  - The module ``benchmark`` has the options ``dry_run`` and ``protections``.
