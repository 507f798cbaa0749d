#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# Runs Galaxy's importer on a tarball, and fails on its warnings too. Nothing is uploaded.
set -eu

# The importer leaves its result in the working directory.
cd "$(dirname "$1")"
status=0
python -m galaxy_importer.main "$(basename "$1")" </dev/null >importer.log 2>&1 || status=$?
cat importer.log
[ $status = 0 ] && ! grep -Eq '^(WARNING|ERROR)' importer.log
