# SPDX-License-Identifier: GPL-3.0-or-later
"""Fingerprints of everything that decides how a guest boots."""

import hashlib

_SEPARATOR = "== grubenv"
_GRUBENV = "/boot/grub/grubenv"
_PLACES = (
    "/boot /etc/default/grub* /etc/grub.d /etc/kernel"
    " /sys/firmware/efi/efivars/LoaderEntryDefault-* /sys/firmware/efi/efivars/LoaderEntryOneShot-*"
    " /sys/firmware/efi/efivars/LoaderConfigTimeout*"
)
COMMAND = f"""
set -e
for place in {_PLACES}; do
    [ ! -e "$place" ] || find "$place" -xtype f ! -name random-seed ! -name NvVars -exec sha256sum {{}} +
done
echo '{_SEPARATOR}'
[ ! -e {_GRUBENV} ] || cat {_GRUBENV}
"""


def parse(output: str) -> dict[str, str]:
    sums, _, grubenv = output.partition(f"{_SEPARATOR}\n")
    files = {path: digest for digest, path in (line.split("  ", 1) for line in sums.splitlines())}
    if _GRUBENV in files:
        # GRUB clears a one-shot by leaving an empty `next_entry=` behind.
        variables = [line for line in grubenv.splitlines() if not line.startswith("#") and line.partition("=")[2]]
        files[_GRUBENV] = hashlib.sha256("\n".join(sorted(variables)).encode()).hexdigest()
    return files
