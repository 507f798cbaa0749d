---
ancestor: null
releases:
  1.0.0:
    changes:
      major_changes:
        - AWX - there are sample job templates, surveys, workflows and schedules,
          and the reports of job slices merge.
        - Audit - ``mitigation_audit`` reports each host's vulnerabilities, microcode
          and remedies, answers for one CVE, and checks a policy. It also reads unpacked
          sosreports.
        - Enforce - ``mitigation_enforce`` brings hosts to a policy, canaries first,
          with check mode, diffs and your own drain and health tasks. ``mitigation_rollback``
          undoes it.
        - Measure - ``mitigation_ab`` boots kernel parameter profiles in balanced
          order through one-shot entries of GRUB or systemd-boot, checks that they
          took effect, and runs built-in, packaged or your own workloads. Runs can
          be resumed.
        - Recover - ``mitigation_restore`` removes whatever an interrupted run left
          on a host.
        - Reports - each run gives HTML, Markdown, JSON and CSV, with an interval
          and a verdict for each replicated difference, and recommends the fastest
          profile that the policy allows. ``mitigation_report`` merges runs and other
          tools' figures.
        - Studies - ``gds``, ``kpti``, ``retbleed``, ``retpoline``, ``smt`` and ``noise``
          are ready experiments, and ``attribution`` gives the cost of each mitigation.
      release_summary: The first release. It shows what protects each Linux host against
        CPU vulnerabilities, measures what that costs on your workloads, and keeps
        hosts on an approved policy. It needs ansible-core 2.16 or later, and Python
        3.6 or later on hosts.
    fragments:
      - 1.0.0.yml
    modules:
      - description: Measure one workload on a host
        name: benchmark
        namespace: ''
      - description: Report the boot loader and its kernel command lines
        name: bootloader_facts
        namespace: ''
      - description: Set or remove kernel parameters for good
        name: kernel_cmdline
        namespace: ''
      - description: Gather what protects a host against CPU vulnerabilities
        name: mitigation_facts
        namespace: ''
      - description: Take one step of an audit, experiment, enforcement, rollback
          or restore
        name: mitigation_step
        namespace: ''
      - description: Check that kernel parameters took effect
        name: mitigation_verify
        namespace: ''
      - description: Read a host's mitigations, boot configuration and runs in one
          call
        name: survey_info
        namespace: ''
      - description: Take one step of a run that reboots a host
        name: trial_boot
        namespace: ''
      - description: Check that a host can run workloads, and install their tools
        name: workload_tools
        namespace: ''
    objects:
      role:
        - description: Set or remove kernel parameters, reboot if allowed, and verify
          name: kernel_cmdline
          namespace: null
        - description: Audit, measure and enforce CPU\-vulnerability mitigations
          name: mitigation
          namespace: null
        - description: Check that kernel parameters took effect
          name: mitigation_verify
          namespace: null
    plugins:
      callback:
        - description: Print the fleet's result at the end of a run
          name: fleet_report
          namespace: null
      lookup:
        - description: The host pattern for a play of the collection's playbooks
          name: play_hosts
          namespace: null
    release_date: '2026-12-25'
