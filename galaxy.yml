---
namespace: specfleet
name: mitigations
version: 2.0.0
readme: README.md
authors:
  - The specfleet.mitigations maintainers
description: Audit, measure and enforce CPU-vulnerability mitigations across a Linux fleet
license:
  - GPL-3.0-or-later
tags: [linux, security, system, benchmark, kernel]
repository: https://github.com/specfleet/mitigations
dependencies: {}
build_ignore:
  - .*
  - "*__pycache__"
  - "*.tar.gz"
  - build
  - changelogs/.plugin-cache.yaml
  - changelogs/config.yaml
  - changelogs/fragments
  - collections
  - CONTRIBUTING.md
  - Makefile
  - mitigation-reports
  - mitigation_ab.yml
  - playbooks/collections
  - pyproject.toml
  - tests
