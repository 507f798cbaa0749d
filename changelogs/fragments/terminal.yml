---
breaking_changes:
  - playbooks - a host that fails or breaks the policy gets one line, whose ``msg`` says only which of the two. Scripts that
    took the cause from ``msg`` must read ``reason``, or ``report.json``.
minor_changes:
  - playbooks - each boot has one line with the host's place in the run and the time left, and each host one with its
    result as it finishes. The last screen gives the answer first, and ends with the next command.
  - playbooks - a run prints far fewer lines. Without hooks or ``run_on``, the hosts of a batch no longer wait for each
    other at each boot.
  - report - each host in ``report.json`` has the result of its last ``change``.
bugfixes:
  - report - the headline of an enforcement or a rollback counts hosts as changed, to change, unchanged or held, where it
    said audited and skipped.
  - playbooks, modules - warnings name their hosts, and those of the playbooks show with ``display_ok_hosts`` off too.
  - playbooks - the advice after a preview in check mode says to leave out ``--check``.
