# SPDX-License-Identifier: GPL-3.0-or-later
# Describe each change in a file under fragments/. `antsibull-changelog release` then writes CHANGELOG.rst.
---
title: specfleet.mitigations
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: false
ignore_other_fragment_extensions: true
use_fqcn: true
vcs: auto
output:
  - file: CHANGELOG.rst
    format: rst
