# SPDX-License-Identifier: GPL-3.0-or-later
# `make docs` writes the options from meta/variables.yml, at the top of the collection.
# Every type is raw because a variable may also be survey text. The role's first step checks and converts them.
---
argument_specs:
  main:
    short_description: Audit, measure and enforce CPU-vulnerability mitigations
    version_added: 1.0.0
    author: specfleet.mitigations maintainers
    description:
      - By itself the role audits the play's hosts and writes the report.
      - The collection's playbooks run its other task files, in the plays that make rebooting safe.
        Import a playbook to measure or enforce.
      - Each variable may also be plain text, from C(-e key=value) or a survey. Blank text counts as not given.
    options:
      mitigation_hosts:
        description: >-
          The hosts to work on, as a pattern. C(--limit) narrows it. Give it as an extra variable.
        type: raw
        default: "all"
      mitigation_output_dir:
        description: >-
          The run's folder. By default a new one under C(mitigation-reports/) in the working directory. It is made
          private. An experiment that is given the folder of an unfinished one resumes it.
        type: raw
      mitigation_deliver_host:
        description: >-
          An inventory host, or C(localhost), that gets a copy of the run's folder.
        type: raw
      mitigation_deliver_dir:
        description: >-
          The folder on that host to copy the run's folder into.
        type: raw
      mitigation_cohort_by:
        description: >-
          What the hosts of a cohort have in common, as a list of facts such as C(cpu.model_name), C(group:NAME),
          C(groups) or C(default).
        type: raw
      mitigation_baseline:
        description: >-
          An earlier run's folder or C(report.json), to show what has changed since.
        type: raw
      mitigation_margin_percent:
        description: >-
          The largest change that counts as negligible. By default 1.
        type: raw
      mitigation_budget_percent:
        description: >-
          Fail the run when the mitigations are shown to cost an application more than this, or when no application was
          measured.
        type: raw
      mitigation_inputs:
        description: >-
          Run folders and CSV files to build a report from. In an AWX workflow, by default the artifacts of the earlier
          nodes.
        type: raw
      mitigation_catalogue:
        description: >-
          Your own vulnerabilities, parameters and vendors' advisories, as a file's path or its content.
        type: raw
      mitigation_bootloader:
        description: >-
          The boot stack, where detection cannot tell; C(grub), C(systemd-boot) or a stack's name.
        type: raw
        default: "auto"
      mitigation_boot_method:
        description: >-
          How trials are started; C(loader), or C(kexec), which skips the firmware and needs nothing of the loader. A
          change is tried by kexec only where the loader has no one-shot boot.
        type: raw
        default: "loader"
      mitigation_policy:
        description: >-
          A policy file's path, a ready policy's name, or the policy itself. A report judges the stored facts by it.
        type: raw
      mitigation_sysroot:
        description: >-
          Audit this file tree instead of C(/), such as an unpacked sosreport. The other playbooks refuse it.
        type: raw
      mitigation_cve:
        description: >-
          CVE ids or vulnerabilities' names, separated by commas. The report says which hosts are exposed to each.
        type: raw
      mitigation_draft_policy:
        description: >-
          Also write C(draft-policy.yml), which holds each kind of host to what it has today.
        type: raw
        default: false
      mitigation_reboot_ok:
        description: >-
          Consent to reboot. Without it, hosts are checked and the plan is shown.
        type: raw
        default: false
      mitigation_load_ok:
        description: >-
          Consent to put load on hosts, for a measurement or a study that switches only the workload's processes.
          Without it the plan is shown. The controller's own machine needs none.
        type: raw
        default: false
      mitigation_serve_ok:
        description: >-
          Consent to let hosts serve real traffic in a trial boot, which a crossover needs beside the consent to reboot.
        type: raw
        default: false
      mitigation_serial:
        description: >-
          The most hosts that are out of service at once, as a positive number or a percentage of those that have work
          to do.
        type: raw
        default: "1"
      mitigation_failure_domains:
        description: >-
          The host's racks, tiers or clusters, as a name, a list of names, or a mapping of names to a number or a
          percentage. Only one host of each, or that many, is out of service at once.
        type: raw
      mitigation_canaries:
        description: >-
          The hosts that go first, as a pattern. The plan picks one for each kind of host that has none among them.
        type: raw
      mitigation_max_refused_drains:
        description: >-
          Stop the run once the drain hook has failed on this many hosts. Until then, each is put back and tried again
          at the end.
        type: raw
        default: 5
      mitigation_reboot_seconds:
        description: >-
          How long a reboot takes, for the plan and the deadline, until the run has seen one of a like host. By default
          480, or 120 on a virtual machine.
        type: raw
      mitigation_allow_slices:
        description: >-
          Accept running as one slice of an AWX job, although each slice takes its own hosts out of service.
        type: raw
        default: false
      mitigation_waive:
        description: >-
          Refusals to override, from C(virtual_machines), C(pods), C(mesh_node), C(containers), C(container:NAME),
          C(sessions), C(session:USER), C(sealed_disk), C(passphrase_disk), C(no_systemd).
        type: raw
      mitigation_ticket:
        description: >-
          A change ticket, for the host's lock, login notice and journal, and for the report.
        type: raw
      mitigation_reboot_timeout:
        description: >-
          Seconds that a host may take to answer after a reboot, and again to finish starting.
        type: raw
        default: 900
      mitigation_return_seconds:
        description: >-
          Seconds that a host in a trial boot waits for a silent controller, on top of the current step's time, before
          it reboots to the default entry. The health hook and a profile's C(before) command must fit in it.
        type: raw
        default: 900
      mitigation_hooks:
        description: >-
          Ready hooks that take a host out of service and put it back: C(kubernetes), C(haproxy) and C(alertmanager).
          Names, or mappings with C(name) and options. Your own task files run as well.
        type: raw
      mitigation_drain_tasks:
        description: >-
          A task file that takes a host out of service before its first reboot. It needs an undrain hook.
        type: raw
      mitigation_health_tasks:
        description: >-
          A task file that runs after every boot, and fails if the host is unwell.
        type: raw
      mitigation_undrain_tasks:
        description: >-
          A task file that returns a host to service, once it is verified and healthy. Only a crossover runs it in a
          trial boot. An empty one says that hosts return by themselves.
        type: raw
      mitigation_reset_tasks:
        description: >-
          A task file that resets a host from outside, through its BMC for example. It runs once, for a host that the
          run rebooted and that has not answered in time.
        type: raw
      mitigation_deadline:
        description: >-
          A host starts only if it can be back in service by this time. A duration (C(4h), C(90m)), the next such time
          of day (C('05:30')), or a date and time. It is the controller's local time unless it names a zone.
        type: raw
      mitigation_profiles:
        description: >-
          Names mapped to kernel parameters, or to C(parameters), C(remove), C(kernel), C(before) and
          C(workload_options). By default C(current), the host's own kernel command line, and C(unmitigated),
          C(mitigations=off).
        type: raw
      mitigation_reference:
        description: >-
          The profile that the others are compared with. By default the one that changes nothing, or else the first.
        type: raw
      mitigation_study:
        description: >-
          A ready study's name or a study file's path, in place of profiles and workloads.
        type: raw
      mitigation_workloads:
        description: >-
          Names, or mappings with C(name) and options. By default the study's, or C(syscall), C(context_switch),
          C(page_fault), C(process_creation) and C(compute), which need nothing installed.
        type: raw
      mitigation_design:
        description: >-
          With C(interleaved), each drained host runs benchmarks under the profiles in turn. With C(crossover), half of
          the hosts serve real traffic on each of two profiles, and then they swap.
        type: raw
        default: "interleaved"
      mitigation_period_seconds:
        description: >-
          How long each of a crossover's two periods is measured.
        type: raw
        default: 3600
      mitigation_warm_up_seconds:
        description: >-
          How long all hosts of a crossover serve before a period is measured, for caches to fill.
        type: raw
        default: 300
      mitigation_boots_per_profile:
        description: >-
          How often each host boots each profile. By default 4 in a cohort of up to 3 hosts, 2 in one of 4, and 1 in a
          larger one.
        type: raw
      mitigation_runs_per_boot:
        description: >-
          Scored repetitions of each workload in each boot, at least 3.
        type: raw
        default: 5
      mitigation_run_seconds:
        description: >-
          The length of one repetition of a workload, in seconds.
        type: raw
        default: 5
      mitigation_settle_seconds:
        description: >-
          Seconds between the end of start-up and the first workload.
        type: raw
        default: 30
      mitigation_sample:
        description: >-
          Measure this many hosts of each cohort, the same ones each time, and only audit the rest.
        type: raw
      mitigation_install_tools:
        description: >-
          Consent to install the workloads' missing packages before the first reboot. They stay installed.
        type: raw
        default: false
      mitigation_dry_run:
        description: >-
          Try each workload once before a host's first reboot, and leave out those that fail. Switch it off for a
          workload that works only after a reboot.
        type: raw
        default: true
      mitigation_counters:
        description: >-
          Add an unscored repetition of each workload under C(perf stat) and C(turbostat).
        type: raw
        default: false
      mitigation_self_test:
        description: >-
          Only prove that a one-shot boot works, with one trial of the unchanged parameters and one boot of the default
          entry.
        type: raw
        default: false
      mitigation_resume:
        description: >-
          The id of an unfinished experiment, to resume it from the records on its hosts. For a restore, the id of a
          dead run whose locks have not expired yet.
        type: raw
      mitigation_stage:
        description: >-
          Without consent to reboot, write the new kernel command line anyway, untried, for the next reboot.
        type: raw
        default: false
      mitigation_without_trial:
        description: >-
          Change a host that cannot do a one-shot boot, without trying the new kernel command line first.
        type: raw
        default: false
      mitigation_keep_trial:
        description: >-
          After the canaries, save each host one reboot. It keeps running its verified trial, once the default entry has
          the same kernel command line. Not after a trial by kexec.
        type: raw
        default: false
      mitigation_soak_seconds:
        description: >-
          Seconds that the first hosts (the canaries) stay in service on the new kernel command line before they are
          checked again and the other hosts start. There is no wait if no host follows them.
        type: raw
        default: 300
      mitigation_digest:
        description: >-
          The digest that check mode printed. The run changes nothing unless all its changes are among those. It holds
          for later runs too.
        type: raw
      mitigation_preview_digest:
        description: >-
          Stands in for the digest. A job in check mode publishes it as an artifact for the next workflow node.
        type: raw
      mitigation_release_hold:
        description: >-
          Enforce on hosts that a rollback has put on hold.
        type: raw
        default: false
