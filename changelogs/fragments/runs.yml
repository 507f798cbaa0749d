---
breaking_changes:
  - >-
    A profile that may lower protection is refused on a host with containers or other users' sessions. Stop them in
    the drain hook, or add ``containers``, ``container:NAME``, ``sessions`` or ``session:USER`` to
    ``mitigation_waive``.
  - >-
    An experiment that is given the folder of a finished one starts a new run, and moves the old one to ``earlier/``
    in that folder. To rebuild a report without reboots, use ``mitigation_report``.
  - >-
    Planning refuses one machine under several names, one ``url`` or ``server`` for several hosts, a load generator
    shared within a batch, and a batch larger than ``--forks``. The message gives the remedy.
  - >-
    ``mitigation_report`` judges the stored facts by ``mitigation_policy``, the inventory's included. To keep the
    stored verdicts, add ``-e mitigation_policy=``.
bugfixes:
  - >-
    Planning finds a misspelt module, a missing role or file, or an unreadable file in a hook, a baseline that has no
    report, and a budget of 100% or with no application.
  - >-
    The role ``mitigation`` works in a play with ``serial``.
  - >-
    Groups on the same hardware with different profiles or workloads are separate cohorts in the plan, as they are in
    the report.
  - >-
    An audit cannot write into the folder of a running experiment.
  - >-
    A failure message no longer pairs one host with another's reason.
