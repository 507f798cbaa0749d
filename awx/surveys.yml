# SPDX-License-Identifier: GPL-3.0-or-later
---
# Survey questions. None is required: AWX makes a schedule or a launch answer such a one even if it has a default.
# Jobs read the names here, to say which field to fill in.
mitigation_awx_questions:
  hosts:
    variable: mitigation_hosts
    question_name: Hosts
    question_description: A host pattern.
    type: text
    required: false
    min: 0
    max: 1024
    default: all
  policy:
    variable: mitigation_policy
    question_name: Policy
    question_description: A ready policy's name, a path in the project, or the policy itself as YAML.
    type: textarea
    required: false
    min: 0
    max: 65536
    default: "{{ mitigation_awx_policy }}"
  cve:
    variable: mitigation_cve
    question_name: CVE
    question_description: Flaws to report on, separated by commas, such as CVE-2022-40982.
    type: text
    required: false
    min: 0
    max: 1024
  study:
    variable: mitigation_study
    question_name: Study
    question_description: A ready study's name, or a path in the project. Leave it empty to use the profiles below.
    type: text
    required: false
    min: 0
    max: 1024
  profiles:
    variable: mitigation_profiles
    question_name: Profiles
    question_description: Names and their kernel parameters, as YAML. Empty compares the default with mitigations=off.
    type: textarea
    required: false
    min: 0
    max: 65536
  workloads:
    variable: mitigation_workloads
    question_name: Workloads
    question_description: Names separated by commas, or YAML. Empty runs those of the study, or the built-in ones.
    type: textarea
    required: false
    min: 0
    max: 65536
  sample:
    variable: mitigation_sample
    question_name: Sample
    question_description: Measure only this many hosts of each cohort.
    type: integer
    required: false
    min: 1
    max: 86400
  resume:
    variable: mitigation_resume
    question_name: Resume
    question_description: The id of an interrupted run, whose locks are taken over.
    type: text
    required: false
    min: 0
    max: 1024
  reboot_ok:
    variable: mitigation_reboot_ok
    question_name: Reboot hosts
    question_description: Consent to reboot.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"
  load_ok:
    variable: mitigation_load_ok
    question_name: Put load on hosts
    question_description: Consent to run the workloads where no reboot is needed.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"
  serve_ok:
    variable: mitigation_serve_ok
    question_name: Serve in a trial
    question_description: Consent to let the hosts of a crossover serve real traffic in a trial boot.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"
  canaries:
    variable: mitigation_canaries
    question_name: Canaries
    question_description: A pattern of the hosts that go first. Empty lets the plan pick them.
    type: text
    required: false
    min: 0
    max: 1024
  windows:
    variable: mitigation_awx_windows
    question_name: Change windows
    question_description: Such as 22:00-04:00, or Sat,Sun 08:00-20:00 Europe/Berlin. Part several with semicolons.
    type: text
    required: false
    min: 0
    max: 1024
    default: "{{ mitigation_awx_default_windows }}"
  serial:
    variable: mitigation_serial
    question_name: Hosts out of service at once
    question_description: A number or a percentage.
    type: text
    required: false
    min: 0
    max: 1024
    default: "1"
  deadline:
    variable: mitigation_deadline
    question_name: Maintenance deadline
    question_description: A host starts only if it can be back in service by this time.
    type: text
    required: false
    min: 0
    max: 1024
  allow_slices:
    variable: mitigation_allow_slices
    question_name: Allow job slices
    question_description: Each slice takes its own hosts out of service at the same time.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"
  ticket:
    variable: mitigation_ticket
    question_name: Ticket
    question_description: Written with each change to the host's journal.
    type: text
    required: false
    min: 0
    max: 1024
  digest:
    variable: mitigation_digest
    question_name: Approved digest
    question_description: From a preview. The job refuses changes that differ from it.
    type: text
    required: false
    min: 0
    max: 1024
  soak_seconds:
    variable: mitigation_soak_seconds
    question_name: Soak
    question_description: Seconds to wait between the canaries and the other hosts.
    type: integer
    required: false
    min: 0
    max: 86400
    default: 300
  release_hold:
    variable: mitigation_release_hold
    question_name: Release held hosts
    question_description: Enforce also on hosts that a rollback holds.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"
  inputs:
    variable: mitigation_inputs
    question_name: Inputs
    question_description: Run folders and CSV files. Empty merges the results of the workflow's earlier nodes.
    type: textarea
    required: false
    min: 0
    max: 65536
  deliver_host:
    variable: mitigation_deliver_host
    question_name: Deliver the report to
    question_description: An inventory host.
    type: text
    required: false
    min: 0
    max: 1024
    default: "{{ mitigation_awx_deliver_host }}"
  deliver_dir:
    variable: mitigation_deliver_dir
    question_name: Folder for the report
    question_description: On that host.
    type: text
    required: false
    min: 0
    max: 1024
    default: "{{ mitigation_awx_deliver_dir }}"
