# SPDX-License-Identifier: GPL-3.0-or-later
---
minor_changes:
  - >-
    ``mitigation_failure_domains`` names a host's racks, tiers or clusters. Only one host of each, or the number or
    percentage that you give, is out of service at once.
  - >-
    ``mitigation_canaries`` chooses the hosts that go first. The plan names them, and picks one for any other kind of host.
  - >-
    The playbooks that change hosts write ``plan.md`` for the change ticket, with the policy, the command, the batches,
    canaries, reboots, hours, windows, the hosts passed over and the digest. A preview prints it last, and a run
    ends with what is left to do.
  - >-
    The audit's report and metrics show the hosts that a rollback holds, and when each exception expires.
breaking_changes:
  - >-
    ``mitigation_serial`` in the inventory had no effect, and now applies. Check any value that you have there. It must be
    the same for all hosts.
  - >-
    A host starts only if it can be back in service by ``mitigation_deadline``. If you set the deadline early to allow for
    that, set it to the end of the window now. ``mitigation_reboot_seconds`` is the time assumed for a reboot until the
    run has seen one.
  - >-
    A ``mitigation_deadline`` that is a time of day, and passed within the last 6 hours, is refused instead of being read as
    tomorrow. Give the date too if you mean tomorrow.
  - >-
    A host whose drain hook fails, or leaves virtual machines or pods behind, is put back, passed over and tried again at
    the end, and no longer fails the job. Five such hosts stop the run and fail the job; set
    ``mitigation_max_refused_drains=1`` to stop at the first.
