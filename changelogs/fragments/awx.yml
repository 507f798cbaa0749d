---
breaking_changes:
  - >-
    The AWX workflow ``Mitigations - approve and enforce`` no longer asks for consent to reboot, since its approval is that
    consent. Load ``awx/`` again, and remove ``mitigation_reboot_ok`` from your schedules of it.
  - >-
    In an AWX workflow, ``mitigation_report`` fails after writing its report if an earlier job failed, a slice brought no
    results, or a previewed change is still to be made. Put notifications on the workflow.
  - >-
    The playbooks stop with one line on ansible-core before 2.16. For AWX, build ``awx/install/execution-environment.yml``.
minor_changes:
  - >-
    The AWX workflow ``Mitigations - roll out in windows`` makes a change over several windows under one approval.
  - >-
    AWX has the job template ``Mitigations - measure``, and surveys ask for the canaries and for the new consents.
  - >-
    ``awx/install/`` has the collections that load ``awx/``, and ``awx/settings.yml`` takes notifications, an execution
    environment and variables for every job.
bugfixes:
  - >-
    AWX accepts both shipped schedules, and a launch with no answers.
  - >-
    Under AWX, jobs say where their results are, name the survey's fields, and print long output in pieces that AWX shows whole.
  - >-
    A slice that has none of the hosts of ``mitigation_hosts`` no longer fails.
