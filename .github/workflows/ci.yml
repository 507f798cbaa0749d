# SPDX-License-Identifier: GPL-3.0-or-later
---
name: CI

"on":
  push:
    branches: [main]
  pull_request:
  schedule:
    # A new ansible-core can break what passed before.
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    # The lab's guests are built from Debian 12's packages. Building their image needs mounts, hence --privileged.
    container:
      image: debian:12
      options: --privileged --init
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test, matrix, sanity, release-checks]
    steps:
      - name: Install make, git, Python and ssh
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git make openssh-client python3-venv

      - name: Check out the repository
        uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Install micromamba
        if: matrix.target == 'matrix' || matrix.target == 'sanity'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-root-path: /opt/mamba
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none

      - name: Install the oldest Python for hosts and a new one for the newest ansible-core
        if: matrix.target == 'matrix' || matrix.target == 'sanity'
        run: |
          micromamba create --yes --prefix /opt/python-host --channel conda-forge python=3.6
          micromamba create --yes --prefix /opt/python-newest --channel conda-forge python=3.14
          echo PYTHON_HOST=/opt/python-host/bin/python >>"$GITHUB_ENV"
          echo PYTHON_NEWEST=/opt/python-newest/bin/python >>"$GITHUB_ENV"

      - name: Run the target
        run: make ${{ matrix.target }}
        env:
          LC_ALL: C.UTF-8
