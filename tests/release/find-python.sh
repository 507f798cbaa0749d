#!/bin/sh
# SPDX-License-Identifier: GPL-3.0-or-later
# find-python.sh VARIABLE VERSION...: prints the path of the Python that VARIABLE names or, if it is not set,
# of the first of those versions that PATH or pyenv has.
set -eu

variable=$1
shift

# Asking the interpreter passes over pyenv's shims for versions that are not selected.
locate() {
    "$1" -c 'import sys; print(sys.executable)' 2>/dev/null
}

if given=$(printenv "$variable") && [ -n "$given" ]; then
    locate "$given" && exit
    echo "$variable is $given, which is not a Python that runs. Correct it or unset it." >&2
    exit 1
fi

for version; do
    locate "python$version" && exit
    prefix=$(pyenv prefix "$version" 2>/dev/null) && locate "$prefix/bin/python" && exit
done
echo "Found no Python $(echo "$*" | sed 's/ / or /g') on PATH or in pyenv. Install one, or give its path: make $variable=PATH ..." >&2
exit 1
