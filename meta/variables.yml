# SPDX-License-Identifier: GPL-3.0-or-later
# The playbooks' variables, without their prefix. After a change, run `make docs`, which writes the role's argument
# specs and docs/variables.md from this table. A new variable also needs its type in `Settings`.
#
#   kind       its converter, from plugins/module_utils/_convert.py or plugins/plugin_utils/_inputs/values.py
#   limits     for a number: the least, the most, and the unit that may follow it; for one_of: the words
#   playbooks  those that read it
#   run_wide   it may not differ between hosts
---
hosts:
  kind: plain
  default: all
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    The hosts to work on, as a pattern. C(--limit) narrows it. Give it as an extra variable.
output_dir:
  kind: path
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    The run's folder. By default a new one under C(mitigation-reports/) in the working directory. It is made private. An
    experiment that is given the folder of an unfinished one resumes it.
deliver_host:
  kind: word
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    An inventory host, or C(localhost), that gets a copy of the run's folder.
deliver_dir:
  kind: word
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    The folder on that host to copy the run's folder into.
cohort_by:
  kind: words
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    What the hosts of a cohort have in common, as a list of facts such as C(cpu.model_name), C(group:NAME), C(groups) or C(default).
baseline:
  kind: existing_path
  playbooks: [audit, measure, ab, report]
  run_wide: true
  description: >-
    An earlier run's folder or C(report.json), to show what has changed since.
margin_percent:
  kind: number
  limits: [0, 50, "%"]
  playbooks: [measure, ab, report]
  run_wide: true
  description: >-
    The largest change that counts as negligible. By default 1.
budget_percent:
  kind: number
  limits: [0, 99, "%"]
  playbooks: [ab, report]
  run_wide: true
  description: >-
    Fail the run when the mitigations are shown to cost an application more than this, or when no application was
    measured.
inputs:
  kind: existing_paths
  playbooks: [report]
  run_wide: true
  description: >-
    Run folders and CSV files to build a report from. In an AWX workflow, by default the artifacts of the earlier nodes.
catalogue:
  kind: plain
  playbooks: [audit, report, measure, ab, restore, enforce, rollback]
  description: >-
    Your own vulnerabilities, parameters and vendors' advisories, as a file's path or its content.
bootloader:
  kind: word
  default: auto
  playbooks: [audit, ab, restore, enforce, rollback]
  description: >-
    The boot stack, where detection cannot tell; C(grub), C(systemd-boot) or a stack's name.
boot_method:
  kind: one_of
  limits: [loader, kexec]
  default: loader
  playbooks: [audit, ab, enforce, rollback]
  description: >-
    How trials are started; C(loader), or C(kexec), which skips the firmware and needs nothing of the loader. A change
    is tried by kexec only where the loader has no one-shot boot.
policy:
  kind: plain
  playbooks: [audit, report, ab, enforce]
  description: >-
    A policy file's path, a ready policy's name, or the policy itself. A report judges the stored facts by it.
sysroot:
  kind: word
  playbooks: [audit, measure, ab, restore, enforce, rollback]
  description: >-
    Audit this file tree instead of C(/), such as an unpacked sosreport. The other playbooks refuse it.
cve:
  kind: words
  playbooks: [audit, report]
  run_wide: true
  description: >-
    CVE ids or vulnerabilities' names, separated by commas. The report says which hosts are exposed to each.
draft_policy:
  kind: boolean
  default: false
  playbooks: [audit, report]
  run_wide: true
  description: >-
    Also write C(draft-policy.yml), which holds each kind of host to what it has today.
reboot_ok:
  kind: boolean
  default: false
  playbooks: [ab, restore, enforce, rollback]
  description: >-
    Consent to reboot. Without it, hosts are checked and the plan is shown.
load_ok:
  kind: boolean
  default: false
  playbooks: [measure, ab]
  description: >-
    Consent to put load on hosts, for a measurement or a study that switches only the workload's processes. Without it
    the plan is shown. The controller's own machine needs none.
serve_ok:
  kind: boolean
  default: false
  playbooks: [ab]
  description: >-
    Consent to let hosts serve real traffic in a trial boot, which a crossover needs beside the consent to reboot.
serial:
  kind: serial
  default: "1"
  playbooks: [measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    The most hosts that are out of service at once, as a positive number or a percentage of those that have work to do.
failure_domains:
  kind: plain
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    The host's racks, tiers or clusters, as a name, a list of names, or a mapping of names to a number or a percentage.
    Only one host of each, or that many, is out of service at once.
canaries:
  kind: words
  playbooks: [ab, enforce, rollback]
  run_wide: true
  description: >-
    The hosts that go first, as a pattern. The plan picks one for each kind of host that has none among them.
max_refused_drains:
  kind: whole
  limits: [1, 100000]
  default: 5
  playbooks: [measure, ab, enforce, rollback]
  run_wide: true
  description: >-
    Stop the run once the drain hook has failed on this many hosts. Until then, each is put back and tried again at the end.
reboot_seconds:
  kind: whole
  limits: [1, 86400]
  playbooks: [ab, restore, enforce, rollback]
  description: >-
    How long a reboot takes, for the plan and the deadline, until the run has seen one of a like host. By default 480,
    or 120 on a virtual machine.
allow_slices:
  kind: boolean
  default: false
  playbooks: [measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    Accept running as one slice of an AWX job, although each slice takes its own hosts out of service.
waive:
  kind: words
  playbooks: [audit, ab, restore, enforce, rollback]
  description: >-
    Refusals to override, from C(virtual_machines), C(pods), C(mesh_node), C(containers), C(container:NAME),
    C(sessions), C(session:USER), C(sealed_disk), C(passphrase_disk), C(no_systemd).
ticket:
  kind: word
  playbooks: [measure, ab, restore, enforce, rollback]
  run_wide: true
  description: >-
    A change ticket, for the host's lock, login notice and journal, and for the report.
reboot_timeout:
  kind: whole
  limits: [10, 86400]
  default: 900
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    Seconds that a host may take to answer after a reboot, and again to finish starting.
return_seconds:
  kind: whole
  limits: [30, 86400]
  default: 900
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    Seconds that a host in a trial boot waits for a silent controller, on top of the current step's time, before it reboots to the
    default entry. The health hook and a profile's C(before) command must fit in it.
hooks:
  kind: items
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    Ready hooks that take a host out of service and put it back: C(kubernetes), C(haproxy) and C(alertmanager). Names,
    or mappings with C(name) and options. Your own task files run as well.
drain_tasks:
  kind: task_file
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    A task file that takes a host out of service before its first reboot. It needs an undrain hook.
health_tasks:
  kind: task_file
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    A task file that runs after every boot, and fails if the host is unwell.
undrain_tasks:
  kind: task_file
  playbooks: [measure, ab, restore, enforce, rollback]
  description: >-
    A task file that returns a host to service, once it is verified and healthy. Only a crossover runs it in a trial
    boot. An empty one says that hosts return by themselves.
reset_tasks:
  kind: task_file
  playbooks: [ab, restore, enforce, rollback]
  description: >-
    A task file that resets a host from outside, through its BMC for example. It runs once, for a host that the run
    rebooted and that has not answered in time.
deadline:
  kind: deadline
  playbooks: [measure, ab, enforce, rollback]
  run_wide: true
  description: >-
    A host starts only if it can be back in service by this time. A duration (C(4h), C(90m)), the next such time of day
    (C('05:30')), or a date and time. It is the controller's local time unless it names a zone.
profiles:
  kind: structure
  playbooks: [ab]
  description: >-
    Names mapped to kernel parameters, or to C(parameters), C(remove), C(kernel), C(before) and C(workload_options). By
    default C(current), the host's own kernel command line, and C(unmitigated), C(mitigations=off).
reference:
  kind: word
  playbooks: [ab]
  description: >-
    The profile that the others are compared with. By default the one that changes nothing, or else the first.
study:
  kind: word
  playbooks: [ab]
  description: >-
    A ready study's name or a study file's path, in place of profiles and workloads.
workloads:
  kind: items
  playbooks: [measure, ab]
  description: >-
    Names, or mappings with C(name) and options. By default the study's, or C(syscall), C(context_switch),
    C(page_fault), C(process_creation) and C(compute), which need nothing installed.
design:
  kind: one_of
  limits: [interleaved, crossover]
  default: interleaved
  playbooks: [ab]
  run_wide: true
  description: >-
    With C(interleaved), each drained host runs benchmarks under the profiles in turn. With C(crossover), half of the
    hosts serve real traffic on each of two profiles, and then they swap.
period_seconds:
  kind: whole
  limits: [10, 86400]
  default: 3600
  playbooks: [ab]
  run_wide: true
  description: >-
    How long each of a crossover's two periods is measured.
warm_up_seconds:
  kind: whole
  limits: [0, 86400]
  default: 300
  playbooks: [ab]
  run_wide: true
  description: >-
    How long all hosts of a crossover serve before a period is measured, for caches to fill.
boots_per_profile:
  kind: whole
  limits: [1, 100]
  playbooks: [ab]
  description: >-
    How often each host boots each profile. By default 4 in a cohort of up to 3 hosts, 2 in one of 4, and 1 in a larger
    one.
runs_per_boot:
  kind: whole
  # A boot's score drops its best and worst repetition.
  limits: [3, 100]
  default: 5
  playbooks: [measure, ab]
  description: >-
    Scored repetitions of each workload in each boot, at least 3.
run_seconds:
  kind: number
  limits: [0.1, 3600, "s"]
  default: 5
  playbooks: [measure, ab]
  description: >-
    The length of one repetition of a workload, in seconds.
settle_seconds:
  kind: whole
  limits: [0, 86400]
  default: 30
  playbooks: [measure, ab]
  description: >-
    Seconds between the end of start-up and the first workload.
sample:
  kind: whole
  limits: [1, 100000]
  playbooks: [measure, ab]
  run_wide: true
  description: >-
    Measure this many hosts of each cohort, the same ones each time, and only audit the rest.
install_tools:
  kind: boolean
  default: false
  playbooks: [measure, ab]
  description: >-
    Consent to install the workloads' missing packages before the first reboot. They stay installed.
dry_run:
  kind: boolean
  default: true
  playbooks: [ab]
  description: >-
    Try each workload once before a host's first reboot, and leave out those that fail. Switch it off for a workload that
    works only after a reboot.
counters:
  kind: boolean
  default: false
  playbooks: [measure, ab]
  description: >-
    Add an unscored repetition of each workload under C(perf stat) and C(turbostat).
self_test:
  kind: boolean
  default: false
  playbooks: [ab]
  description: >-
    Only prove that a one-shot boot works, with one trial of the unchanged parameters and one boot of the default entry.
resume:
  kind: word
  playbooks: [ab, restore]
  run_wide: true
  description: >-
    The id of an unfinished experiment, to resume it from the records on its hosts. For a restore, the id of a dead run
    whose locks have not expired yet.
stage:
  kind: boolean
  default: false
  playbooks: [enforce, rollback]
  description: >-
    Without consent to reboot, write the new kernel command line anyway, untried, for the next reboot.
without_trial:
  kind: boolean
  default: false
  playbooks: [enforce, rollback]
  description: >-
    Change a host that cannot do a one-shot boot, without trying the new kernel command line first.
keep_trial:
  kind: boolean
  default: false
  playbooks: [enforce, rollback]
  description: >-
    After the canaries, save each host one reboot. It keeps running its verified trial, once the default entry has the
    same kernel command line. Not after a trial by kexec.
soak_seconds:
  kind: whole
  limits: [0, 86400]
  default: 300
  playbooks: [enforce, rollback]
  run_wide: true
  description: >-
    Seconds that the first hosts (the canaries) stay in service on the new kernel command line before they are checked again and the other hosts
    start. There is no wait if no host follows them.
digest:
  kind: word
  playbooks: [enforce, rollback]
  run_wide: true
  description: >-
    The digest that check mode printed. The run changes nothing unless all its changes are among those. It holds
    for later runs too.
preview_digest:
  kind: word
  playbooks: [enforce]
  run_wide: true
  description: >-
    Stands in for the digest. A job in check mode publishes it as an artifact for the next workflow node.
release_hold:
  kind: boolean
  default: false
  playbooks: [enforce]
  description: >-
    Enforce on hosts that a rollback has put on hold.
