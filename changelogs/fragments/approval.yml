---
breaking_changes:
  - >-
    Enforcement reboots a host once where the policy needs microcode or a kernel that is installed but not running, and
    verifies the result. The audit calls such a host ``pending_reboot`` instead of ``not_fixable``. Preview before a
    scheduled enforcement runs, since these hosts used to fail without a reboot.
minor_changes:
  - >-
    An approved ``mitigation_digest`` holds over several runs, from any folder or controller, while the changes that remain
    are among those approved. Canaries that have passed under it are not repeated. Hosts keep their part of it in
    ``/var/lib/specfleet/approval.json``. A run fails if an approved change has not been made and the policy no longer
    asks for it.
  - >-
    After its canary, a host with the same boot stack, kernel and change takes two reboots instead of three, or one with the
    new ``mitigation_keep_trial``. Each boot stack now has a canary of its own. A rollback to a kernel command line that has
    run makes no harmless trial. The health hook is not called with the purpose ``proof`` on those hosts.
